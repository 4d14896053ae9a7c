package render

import (
	"fmt"
	"strings"

	"berth.dev/berth/apply"
)

// GitHub refuses a comment of more than 65,536 characters. Details stop well
// short of that, to leave room for the headlines of a bundle's other instances.
const (
	headlineLimit = 64_000
	detailLimit   = 56_000
	// longestExcerpt keeps one large diff or log from crowding out the rest.
	longestExcerpt = 8_000
)

// document is Markdown that takes whole blocks until it is full.
type document struct {
	text    strings.Builder
	omitted int
}

func (d *document) add(limit int, block string) {
	if d.text.Len()+len(block) > limit {
		d.omitted++
		return
	}
	d.text.WriteString(block)
}

// Markdown returns the report in a form and size that suit a pull request.
// Failure is the error of an operation as a whole, if it has one.
func Markdown(results []*apply.Result, failure string) string {
	var d document
	if failure != "" {
		d.add(headlineLimit, "### Error\n\n"+preformatted(failure))
	}
	for _, r := range blockersFirst(results) {
		for ; r != nil; r = r.Rollback {
			d.addResult(r, failure)
		}
	}
	if d.omitted > 0 {
		fmt.Fprintf(&d.text, "\n_%d more entries did not fit. The JSON report has them all._\n", d.omitted)
	}
	return strings.TrimRight(d.text.String(), "\n") + "\n"
}

func (d *document) addResult(r *apply.Result, failure string) {
	mark := "❌"
	if succeeded(r) {
		mark = "✅"
	}
	d.add(headlineLimit, "### "+mark+" "+escape(headlineOf(r))+"\n\n")
	if !strings.Contains(failure, r.Error) {
		d.add(detailLimit, preformatted(r.Error))
	}
	for _, group := range groups(r) {
		for _, o := range group.objects {
			row := "**" + escape(string(o.State)) + "** " + Join(": ", code(Name(o, r.Namespace)), escape(why(o))) + "\n\n"
			d.add(detailLimit, row+preformatted(strings.Join(Style{}.details(o, ""), "\n")))
		}
		d.add(detailLimit, when(group.more != "", group.more+"\n\n"))
	}
	all := facts(r)
	for i, f := range all {
		d.add(detailLimit, "- **"+f.label+"** "+escape(f.text)+"\n"+when(i == len(all)-1, "\n"))
	}
	for _, o := range withDiff(r) {
		if o.Diff.Unified == "" {
			d.add(detailLimit, escape(diffTitle(r, o))+"\n\n")
			continue
		}
		d.add(detailLimit, "<details><summary>"+escape(diffTitle(r, o))+"</summary>\n\n"+fencedDiff(o.Diff.Unified)+"</details>\n\n")
	}
}

// escape makes text inert in both Markdown and HTML, by character references.
func escape(text string) string {
	var out strings.Builder
	for i, r := range text {
		autolink := strings.HasPrefix(text[i:], "://") || r == '.' && strings.HasSuffix(text[:i], "www")
		switch {
		case r == '@':
			// GitHub finds mentions after rendering; a word joiner stops them.
			out.WriteString("@&#8288;")
		case autolink || strings.ContainsRune("&<>`*_[]\\|~$#", r):
			fmt.Fprintf(&out, "&#%d;", r)
		default:
			out.WriteRune(r)
		}
	}
	return out.String()
}

func code(text string) string { return "<code>" + escape(text) + "</code>" }

// preformatted uses HTML, in which neither Markdown nor mentions are read.
func preformatted(text string) string {
	escaper := strings.NewReplacer("&", "&amp;", "<", "&lt;", ">", "&gt;", "`", "&#96;")
	return when(text != "", "<pre>\n"+escaper.Replace(excerpt(text, longestExcerpt))+"\n</pre>\n\n")
}

// fencedDiff uses a fence longer than any run of backticks in the diff.
func fencedDiff(unified string) string {
	text := excerpt(unified, longestExcerpt)
	longest, run := 2, 0
	for _, r := range text {
		if run++; r != '`' {
			run = 0
		}
		longest = max(longest, run)
	}
	fence := strings.Repeat("`", longest+1)
	return fence + "diff\n" + text + "\n" + fence + "\n\n"
}

func excerpt(text string, limit int) string {
	text = strings.TrimRight(text, "\n")
	if len(text) <= limit {
		return text
	}
	return fmt.Sprintf("%s\n… cut here; %d more lines", strings.ToValidUTF8(text[:limit], ""), strings.Count(text[limit:], "\n"))
}
