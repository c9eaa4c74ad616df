package web

import (
	"context"
	"html"
	"html/template"
	"net/url"
	"strconv"
	"strings"

	"mcpproxy/core/content"
	"mcpproxy/gui/view"
)

type detail struct {
	view.Detail
	// Reason comes first, since the table may have no room for it while the pane is open.
	Reason  string
	Close   string
	Related []choice
	Find    string
	// Kept are the parameters that outlast a search within the record. It is nil for a record with no payload.
	Kept url.Values
	// Switch leads from the parts to the stored JSON, or back. Rest reads what a large record's start has left out.
	Switch     choice
	Rest       string
	Comparison *content.Comparison
	Sides      []side
}

type side struct {
	Title string
	Parts []part
}

type part struct {
	content.Part
	Heading, Remark, Caption, Label string
	Lines                           template.HTML
	// Copy is all of the text, if one window has it.
	Copy string
	// Bytes is the address of all of the part.
	Bytes string
	Links []choice
}

// newDetail returns nil when no record is open.
func newDetail(ctx context.Context, log Log, here address) *detail {
	id := here.get("id")
	if id == "" {
		return nil
	}
	pane := &detail{Close: here.opening("").with(), Find: here.get("q")}
	if url.Values(here).Has("find") {
		pane.Find = here.get("find")
	}
	shown, err := readContent(ctx, log, here, pane.Find)
	if err != nil {
		pane.Title, pane.Notices = "This record cannot be shown", []view.Notice{{Tone: view.Warning, Text: err.Error()}}
		return pane
	}
	pane.Detail, pane.Comparison = view.NewDetail(&shown.Activity), shown.Comparison
	pane.Reason = view.OneLine(shown.Activity.Intent.Reason)
	for _, related := range pane.Links {
		pane.Related = append(pane.Related, choice{Label: related.Label, Value: address(related.Filter.Values()).with("around", related.Around, "id", related.Around)})
	}
	if conversation := shown.Activity.ConversationID; conversation != "" {
		pane.Related = append(pane.Related, choice{Label: "Timeline", Value: timelineLink(conversation, id)})
	}
	for _, section := range pane.Sections {
		pane.Sides = append(pane.Sides, side{section.Title, []part{{Lines: markUp(view.JSON(section.Raw)), Copy: section.Raw}}})
	}
	pane.addParts(shown, here)
	return pane
}

// readContent has every part at its first window or match, but for the one that the address names.
func readContent(ctx context.Context, log Log, here address, find string) (content.Content, error) {
	params := url.Values(here.without("find"))
	params.Set("find", find)
	query, err := content.ParseQuery(params)
	if err != nil {
		return content.Content{}, err
	}
	query.Whole = query.Whole || query.Window > 0
	shown, err := log.Content(ctx, here.get("id"), query)
	for _, p := range shown.Parts() {
		if p.ID == here.get("part") {
			*p, err = log.Part(ctx, here.get("id"), p.ID, query)
		}
	}
	return shown, err
}

func (d *detail) addParts(shown content.Content, here address) {
	add := func(title string, parts ...content.Part) {
		s := side{Title: title}
		for _, p := range parts {
			s.Parts = append(s.Parts, newPart(p, here, d.Find))
		}
		if s.Parts != nil {
			d.Sides, d.Kept = append(d.Sides, s), url.Values(here.without("find", "part", "window"))
		}
	}
	add("Arguments", shown.Arguments...)
	if shown.Comparison != nil && shown.Comparison.Diff != nil {
		add("Difference", *shown.Comparison.Diff)
	}
	add("Result", shown.Result...)
	if d.Switch = (choice{Label: "JSON", Value: here.with("raw", "true", "part", "", "window", "")}); here.get("raw") != "" {
		d.Switch = choice{Label: "Parts", Value: here.with("raw", "", "part", "", "window", "")}
	}
	if shown.Partial {
		d.Rest = here.with("whole", "true")
	}
}

func newPart(p content.Part, here address, find string) part {
	w := p.Window
	shown := part{
		Part: p, Heading: view.OneLine(p.Title), Remark: view.OneLine(p.Note), Caption: view.PartCaption(p), Label: view.WindowLabel(w),
		Bytes: Path + "/parts/" + url.PathEscape(here.get("id")) + "/" + url.PathEscape(p.ID),
	}
	if w.Text != "" {
		shown.Lines = markUp(view.PartLines(p, find))
	}
	if w.Count == 1 {
		shown.Copy = w.Text
	}
	step := func(label string, window int) {
		if window > 0 && window <= w.Count {
			shown.Links = append(shown.Links, choice{Label: label, Value: here.with("part", p.ID, "window", strconv.Itoa(window))})
		}
	}
	step("Earlier", w.Number-1)
	step("Later", w.Number+1)
	step("Previous match", w.PreviousMatch)
	step("Next match", w.NextMatch)
	return shown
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
			if token.Kind == view.TokenMatch {
				out.WriteString("<mark>" + html.EscapeString(token.Text) + "</mark>")
			} else {
				out.WriteString(`<span class="` + string(token.Kind) + `">` + html.EscapeString(token.Text) + "</span>")
			}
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
