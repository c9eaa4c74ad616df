package web

import (
	"html"
	"html/template"
	"net/url"
	"strings"

	"mcpproxy/gui/view"
)

type detail struct {
	view.Detail
	Close     string
	Related   []choice
	Documents []document
}

type document struct {
	view.Section
	Lines template.HTML
}

// detail returns nil when no record is open.
func newDetail(log Log, here address) *detail {
	id := url.Values(here).Get("id")
	if id == "" {
		return nil
	}
	pane := &detail{Close: here.with("id", "")}
	record, err := log.Get(id)
	if err != nil {
		pane.Title, pane.Notices = "This record cannot be shown", []view.Notice{{Tone: view.Warning, Text: err.Error()}}
		return pane
	}
	pane.Detail = view.NewDetail(&record)
	for _, related := range pane.Links {
		pane.Related = append(pane.Related, choice{Label: related.Label, Value: link(related.Filter.Values())})
	}
	for _, section := range pane.Sections {
		pane.Documents = append(pane.Documents, document{section, markUp(view.JSON(section.Raw))})
	}
	return pane
}

// markUp writes a document's lines, each block in a details element, which folds without script.
// It is not a template because a large result has tens of thousands of tokens. Every text is escaped here.
func markUp(lines []view.Line) template.HTML {
	var out strings.Builder
	var blockEnds []int
	for i, line := range lines {
		tag := "div"
		if line.Block > 0 {
			tag, blockEnds = "summary", append(blockEnds, min(i+line.Block, len(lines)-1))
			out.WriteString("<details open>")
		}
		out.WriteString("<" + tag + ` class="line"><span class="indent">` + strings.Repeat("  ", line.Depth) + `</span><span class="code">`)
		for _, token := range line.Tokens {
			out.WriteString(`<span class="` + string(token.Kind) + `">` + html.EscapeString(token.Text) + "</span>")
		}
		if line.Block > 0 {
			out.WriteString(`<span class="folded">` + html.EscapeString(line.Folded) + "</span>")
		}
		out.WriteString("</span></" + tag + ">")
		for len(blockEnds) > 0 && blockEnds[len(blockEnds)-1] <= i {
			blockEnds = blockEnds[:len(blockEnds)-1]
			out.WriteString("</details>")
		}
	}
	return template.HTML(out.String())
}
