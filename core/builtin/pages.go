package builtin

import (
	"encoding/json"
	"strings"
	"unicode/utf8"

	"github.com/tidwall/gjson"

	"mcpproxy/core/base/rawjson"
	"mcpproxy/core/base/texts"
)

// paged is a text as records: the items of its JSON list, or else its lines.
type paged struct {
	records []string
	isJSON  bool
	// path and rest are the list's member and the other members, when the list is inside an object.
	path  string
	rest  json.RawMessage
	limit int
}

func paginate(text string, limit int) paged {
	if p, ok := paginateJSON(text, limit); ok {
		return p
	}
	// Lines keep their ends and long ones are split, so the records joined are the text.
	p := paged{limit: limit}
	for line := range strings.Lines(text) {
		for line != "" {
			part := texts.Prefix(line, max(limit, utf8.UTFMax))
			if part == "" {
				part = line[:1]
			}
			p.records, line = append(p.records, part), line[len(part):]
		}
	}
	return p
}

func paginateJSON(text string, limit int) (paged, bool) {
	p := paged{isJSON: true, limit: limit}
	if !json.Valid([]byte(text)) {
		return p, false
	}
	list := gjson.Parse(text)
	if object := list; object.IsObject() {
		list = gjson.Result{}
		for name, value := range object.ForEach {
			if value.IsArray() && len(value.Raw) > len(list.Raw) {
				p.path, list = name.Str, value
			}
		}
		p.rest = rawjson.Without([]byte(text), p.path)
	}
	if !list.IsArray() || len(p.rest) > limit/2 {
		return p, false
	}
	for _, item := range list.ForEach {
		if len(item.Raw) > limit {
			return p, false
		}
		p.records = append(p.records, item.Raw)
	}
	return p, true
}

type cachePage struct {
	Records []json.RawMessage `json:"records"`
	Meta    struct {
		Key          string          `json:"key"`
		TotalRecords int             `json:"total_records"`
		Limit        int             `json:"limit"`
		Offset       int             `json:"offset"`
		NextOffset   int             `json:"next_offset,omitzero"`
		TotalSize    int             `json:"total_size"`
		RecordPath   string          `json:"record_path,omitempty"`
		OtherFields  json.RawMessage `json:"other_fields,omitempty"`
	} `json:"meta"`
}

// page returns up to count records, and fewer where more would pass the limit again.
func (p paged) page(offset, count int) (page cachePage) {
	size := 0
	for _, record := range p.records[min(offset, len(p.records)):] {
		if size += len(record); len(page.Records) == count || size > p.limit && len(page.Records) > 0 {
			page.Meta.NextOffset, count = offset+len(page.Records), len(page.Records)
			break
		}
		if p.isJSON {
			page.Records = append(page.Records, json.RawMessage(record))
		} else {
			page.Records = append(page.Records, rawjson.AppendString(nil, record))
		}
	}
	page.Meta.TotalRecords, page.Meta.Limit, page.Meta.Offset = len(p.records), count, offset
	page.Meta.RecordPath, page.Meta.OtherFields = p.path, p.rest
	return page
}
