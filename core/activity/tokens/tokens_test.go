package tokens_test

import (
	"bytes"
	"encoding/base64"
	"fmt"
	"image"
	"image/png"
	"strings"
	"testing"

	"mcpproxy/core/activity/tokens"
	"mcpproxy/core/base/rawjson"
	"mcpproxy/core/testkit"
)

func textResult(text string) []byte {
	return fmt.Appendf(nil, `{"content":[{"type":"text","text":%s}]}`, rawjson.Marshal(text))
}

// The counts are those of the o200k_base tokenizer for 200 copies of each line. Its common words are cheaper than most.
func TestTextIsNearARealTokenizer(t *testing.T) {
	for line, want := range map[string]int{
		"The server could not be reached, so the call was not sent.\n": 2800,
		"\tif err := file.Close(); err != nil {\n":                     2000,
		"-rw-r--r-- 1 root root 20481 Jan  4 14:24 notes.txt\n":        4800,
		"无法连接到服务器，因此没有发送该请求。\n":                                        2000,
		"Не удалось связаться с сервером, запрос не отправлен.\n":      2600,
	} {
		text := strings.Repeat(line, 200)
		for form, got := range map[string]int{"text": tokens.Text([]byte(text)), "result": tokens.Result(textResult(text))} {
			if got < want*3/4 || got > want*3/2 {
				t.Errorf("%q as %s: %d tokens, and %d in truth", line, form, got, want)
			}
		}
	}
}

func TestAResultCostsWhatAModelIsGiven(t *testing.T) {
	picture := func(width, height int) string {
		var file bytes.Buffer
		testkit.Check(t, png.Encode(&file, image.NewGray(image.Rect(0, 0, width, height))))
		return base64.StdEncoding.EncodeToString(file.Bytes())
	}
	words := tokens.Result(textResult("a few words"))
	for result, want := range map[string]int{
		`{"content":[{"type":"image","mimeType":"image/png","data":"` + picture(1000, 600) + `"}]}`:  801,
		`{"content":[{"type":"image","mimeType":"image/png","data":"` + picture(3000, 2000) + `"}]}`: 1600,
		`{"contents":[{"mimeType":"application/zip","blob":"` + picture(1000, 600) + `"}]}`:          0,
		`{"content":[{"type":"text","text":"a few words"}],"structuredContent":{"a":"few words"}}`:   words,
		`{"content":[{"type":"resource","resource":{"text":"a few words"}}]}`:                        words,
		`{"messages":[{"role":"user","content":{"type":"text","text":"a few words"}}]}`:              words,
		`{"content":[],"structuredContent":{"a":1}}`:                                                 tokens.Text([]byte(`{"a":1}`)),
	} {
		testkit.Equal(t, result[:40], tokens.Result([]byte(result)), want)
	}
}

func BenchmarkResult(b *testing.B) {
	for _, size := range []int{100, 20_000} {
		result := textResult(strings.Repeat("ten bytes\n", size/10))
		b.Run(fmt.Sprint(size), func(b *testing.B) {
			for b.Loop() {
				tokens.Result(result)
			}
		})
	}
}
