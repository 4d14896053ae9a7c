package main

import (
	"fmt"
	"slices"
	"strings"
	"time"
)

// sample is one measurement. bytes and memory are in bytes.
type sample struct {
	elapsed, cpu            time.Duration
	requests, bytes, memory int64
}

type cell struct{ operation, tool string }

type results map[cell][]sample

func (r results) table() string {
	var b strings.Builder
	b.WriteString("| Operation | Tool | Seconds | Range | Requests | KiB | Peak MiB | Fastest peer / berth |\n")
	b.WriteString("|---|---|--:|--:|--:|--:|--:|---|\n")
	for _, operation := range operations() {
		for _, tool := range toolNames() {
			c := cell{operation, tool}
			if len(r[c]) == 0 {
				continue
			}
			times := r.sorted(c, seconds)
			fmt.Fprintf(&b, "| %s | %s | %.3f | %.3f–%.3f | %.0f | %.0f | %.0f | %s |\n",
				operation, tool, median(times), times[0], times[len(times)-1],
				median(r.sorted(c, func(s sample) float64 { return float64(s.requests) })),
				median(r.sorted(c, func(s sample) float64 { return float64(s.bytes) / (1 << 10) })),
				median(r.sorted(c, func(s sample) float64 { return float64(s.memory) / (1 << 20) })),
				r.lead(c))
		}
	}
	return b.String()
}

// lead is how many times as long as berth the fastest peer takes.
func (r results) lead(c cell) string {
	peer, best := "", 0.0
	for _, tool := range toolNames() {
		times := r.sorted(cell{c.operation, tool}, seconds)
		if tool != berth && len(times) > 0 && (peer == "" || median(times) < best) {
			peer, best = tool, median(times)
		}
	}
	if c.tool != berth || peer == "" {
		return ""
	}
	return fmt.Sprintf("%.2fx (%s)", best/median(r.sorted(c, seconds)), peer)
}

func seconds(s sample) float64 { return s.elapsed.Seconds() }

func (r results) sorted(c cell, figure func(sample) float64) []float64 {
	var figures []float64
	for _, s := range r[c] {
		figures = append(figures, figure(s))
	}
	slices.Sort(figures)
	return figures
}

func median(sorted []float64) float64 {
	return (sorted[(len(sorted)-1)/2] + sorted[len(sorted)/2]) / 2
}
