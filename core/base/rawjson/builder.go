package rawjson

import "strconv"

// Builder appends JSON without reflection, for the few objects that every call writes.
// Names must need no escaping.
type Builder []byte

func (b Builder) name(name string) Builder {
	if last := b[len(b)-1]; last != '{' && last != '[' {
		b = append(b, ',')
	}
	if name == "" {
		return b
	}
	return append(append(append(b, '"'), name...), '"', ':')
}

// Open starts a member whose value begins with bracket. An element of an array has no name.
func (b Builder) Open(name string, bracket byte) Builder { return append(b.name(name), bracket) }

// Close ends what Open began.
func (b Builder) Close(bracket byte) Builder { return append(b, bracket) }

// Text adds a string.
func (b Builder) Text(name, value string) Builder { return AppendString(b.name(name), value) }

// OptionalText adds a string that is not empty.
func (b Builder) OptionalText(name, value string) Builder {
	if value == "" {
		return b
	}
	return b.Text(name, value)
}

// Number adds an integer.
func (b Builder) Number(name string, value int64) Builder {
	return strconv.AppendInt(b.name(name), value, 10)
}
