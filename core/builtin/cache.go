package builtin

import (
	"cmp"
	"context"
	"crypto/rand"
	"encoding/json"
	"slices"
	"strings"
	"sync"
	"time"
	"unicode/utf8"

	"github.com/tidwall/gjson"

	"mcpproxy/core/base/rawjson"
	"mcpproxy/core/base/texts"
	"mcpproxy/core/call"
)

const (
	cacheLifetime = 2 * time.Hour
	// cacheSize bounds all entries but the newest result's, which always stay.
	cacheSize       = 16 << 20
	defaultPageSize = 50
	maxPageSize     = 1000
)

// resultCache holds the whole text of results that were cut. It is in memory only, because nothing in it is masked.
type resultCache struct {
	mu sync.Mutex
	// entries is oldest first.
	entries []*cachedText
	size    int
}

type cachedText struct {
	key, principal string
	size           int
	expiry         *time.Timer
	pages          func() paged
}

// put keeps the texts of one result, none of which pushes out another, and returns their keys.
func (c *resultCache) put(p *call.Principal, limit int, wholes ...string) (keys []string) {
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, text := range wholes {
		entry := &cachedText{key: rand.Text(), principal: p.Key(), size: len(text), pages: sync.OnceValue(func() paged { return paginate(text, limit) })}
		for len(c.entries) > len(keys) && c.size+entry.size > cacheSize {
			c.remove(c.entries[0])
		}
		c.entries, c.size, keys = append(c.entries, entry), c.size+entry.size, append(keys, entry.key)
		entry.expiry = time.AfterFunc(cacheLifetime, func() {
			c.mu.Lock()
			defer c.mu.Unlock()
			c.remove(entry)
		})
	}
	return keys
}

func (c *resultCache) remove(entry *cachedText) {
	if i := slices.Index(c.entries, entry); i >= 0 {
		entry.expiry.Stop()
		c.entries, c.size = slices.Delete(c.entries, i, i+1), c.size-entry.size
	}
}

func (c *resultCache) get(p *call.Principal, key string) *cachedText {
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, entry := range c.entries {
		if entry.key == key && entry.principal == p.Key() {
			return entry
		}
	}
	return nil
}

func (t *Tools) readCache(_ context.Context, c *invocation) *call.Result {
	given, err := decodeArguments[struct {
		Key    string `json:"key"`
		Offset whole  `json:"offset"`
		Limit  whole  `json:"limit"`
	}](c.Arguments)
	if err != nil || given.Offset < 0 || given.Limit < 0 || given.Limit > maxPageSize {
		return invalid("read_cache needs a key, an offset of 0 or more, and a limit from 1 to %d.", maxPageSize)
	}
	entry := t.cache.get(c.Principal, given.Key)
	if entry == nil {
		return call.Refusalf(call.StatusError, "cache_miss", "Nothing is kept under that key: results are kept for two hours, and newer ones push them out. Make the call again.")
	}
	page := entry.pages().page(int(given.Offset), int(cmp.Or(given.Limit, defaultPageSize)))
	page.Meta.Key, page.Meta.TotalSize = entry.key, entry.size
	return success(page)
}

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
	if data := []byte(text); !json.Valid(data) || rawjson.NestsOver(data, rawjson.MaxDepth) {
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
