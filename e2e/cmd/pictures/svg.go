package main

import (
	"bytes"
	"fmt"
	"html"
	"regexp"
	"strings"

	"github.com/charmbracelet/x/ansi"
)

// The measures of a picture, in pixels.
const (
	cellWidth  = 8.4
	lineHeight = 19
	titleBar   = 34
	margin     = 16
)

// The classes are named for the parameters of the escapes that select them.
const frame = `<svg xmlns="http://www.w3.org/2000/svg" role="img" width="%[1]d" height="%[2]d" viewBox="0 0 %[1]d %[2]d">
<title>%[3]s</title>
<style>
text{font-family:ui-monospace,Menlo,Consolas,"DejaVu Sans Mono",monospace;font-size:14px;fill:#d8dee9;white-space:pre}
.s1{font-weight:bold}.s2{fill:#8590a2}.s31{fill:#ff7b72}.s32{fill:#56d364}.s33{fill:#e3b341}.s36{fill:#56d4dd}
</style>
<rect width="100%%" height="100%%" rx="8" fill="#161b22"/>
<path d="M0 %[4]dH%[1]d" stroke="#30363d"/>
<text x="%[5]d" y="22" class="s2">%[3]s</text>
`

// picture draws a terminal's screen under a title.
func picture(title, screen string) []byte {
	lines := strings.Split(strings.TrimRight(screen, "\n"), "\n")
	widest := columns
	for _, line := range lines {
		widest = max(widest, ansi.StringWidth(line))
	}
	var svg bytes.Buffer
	fmt.Fprintf(&svg, frame, int(float64(widest)*cellWidth)+2*margin, titleBar+len(lines)*lineHeight+2*margin, html.EscapeString(title), titleBar, margin)
	runs := regexp.MustCompile("\x1b\\[([0-9;]*)m|[^\x1b]+")
	for row, line := range lines {
		column, classes := 0, ""
		for _, run := range runs.FindAllStringSubmatch(line, -1) {
			switch text, parameters := run[0], run[1]; {
			case parameters != "":
				classes += " s" + strings.ReplaceAll(parameters, ";", " s")
			case text == ansi.ResetStyle:
				classes = ""
			default:
				drawRun(&svg, row, column, strings.TrimSpace(classes), text)
				column += ansi.StringWidth(text)
			}
		}
	}
	svg.WriteString("</svg>\n")
	return svg.Bytes()
}

// drawRun fixes the text's place and length, so that columns align in any font.
func drawRun(svg *bytes.Buffer, row, column int, classes, text string) {
	column += len(text) - len(strings.TrimLeft(text, " "))
	if text = strings.TrimSpace(text); text != "" {
		fmt.Fprintf(svg, `<text x="%.1f" y="%d" textLength="%.1f" class="%s" xml:space="preserve">%s</text>`+"\n",
			margin+float64(column)*cellWidth, titleBar+margin+row*lineHeight+14, float64(ansi.StringWidth(text))*cellWidth, classes, html.EscapeString(text))
	}
}
