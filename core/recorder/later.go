package recorder

import (
	"reflect"
	"slices"
	"strings"

	"mcpproxy/core/activity"
	"mcpproxy/core/base/rawjson"
)

// firstMembers are those that a row had in version 0.1.0, and the one that a search adds.
// They have their fixed places in the digests, or are no part of what was recorded.
var firstMembers = strings.Fields(`seq id type timestamp status source client server_name tool_name intent access duration_ms error_message
	session_id request_id parent_id has_sensitive_data journal_seq imported metadata request_bytes response_bytes
	arguments_truncated response_truncated payload_state payload_omitted arguments response match`)

type laterField struct {
	member string
	index  int
}

// laterFields are all the others, by name. They are found from the type, so that no new field can go without proof.
var laterFields = func() (fields []laterField) {
	for field := range reflect.TypeFor[activity.Record]().Fields() {
		if member, _, _ := strings.Cut(field.Tag.Get("json"), ","); !slices.Contains(firstMembers, member) {
			fields = append(fields, laterField{member, field.Index[0]})
		}
	}
	slices.SortFunc(fields, func(a, b laterField) int { return strings.Compare(a.member, b.member) })
	return fields
}()

// laterFields adds those that have a value, so a row from before a field existed keeps its digest.
func (m *mac) laterFields(row *activity.Record) {
	const notALength = -1
	values := reflect.ValueOf(row).Elem()
	for _, field := range laterFields {
		value := values.Field(field.index)
		if value.IsZero() {
			continue
		}
		m.numbers(notALength)
		switch m.texts(field.member); {
		case value.Kind() == reflect.String:
			m.texts(value.String())
		case value.CanInt():
			m.numbers(value.Int())
		default:
			m.bytes(rawjson.Marshal(value.Interface()))
		}
	}
}
