package main

import (
	"fmt"
	"strings"
)

// chart draws the medians as bars. Each operation has a scale of its own.
func (r results) chart(title string) string {
	const (
		row, left, longest = 18, 150, 480
		ours, theirs       = "#1f6feb", "#afb8c1"
	)
	var bars strings.Builder
	y := 2 * row
	for _, operation := range operations() {
		slowest := 0.0
		for _, tool := range toolNames() {
			if times := r.sorted(cell{operation, tool}, seconds); len(times) > 0 {
				slowest = max(slowest, median(times))
			}
		}
		if slowest == 0 {
			continue
		}
		y += row / 2
		fmt.Fprintf(&bars, `<text x="10" y="%d" font-weight="bold">%s</text>`+"\n", y+12, operation)
		for _, tool := range toolNames() {
			times := r.sorted(cell{operation, tool}, seconds)
			if len(times) == 0 {
				continue
			}
			colour, width := theirs, longest*median(times)/slowest
			if tool == berth {
				colour = ours
			}
			fmt.Fprintf(&bars, `<text x="%d" y="%d" text-anchor="end">%s</text><rect x="%d" y="%d" width="%.1f" height="14" fill="%s"/><text x="%.1f" y="%[2]d">%.2[9]f s</text>`+"\n",
				left-8, y+12, tool, left, y, width, colour, left+width+6, median(times))
			y += row
		}
	}
	return fmt.Sprintf(`<svg xmlns="http://www.w3.org/2000/svg" width="700" height="%d" font-family="sans-serif" font-size="13" fill="#24292f">
<rect width="100%%" height="100%%" fill="#fff"/>
<text x="10" y="22" font-size="15">%s</text>
%s</svg>
`, y+row, title, &bars)
}
