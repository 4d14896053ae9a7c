// Command bench times berth beside its peers, on the same cluster and objects,
// and prints a Markdown table. docs/testing.md states the method.
package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"time"

	"github.com/spf13/pflag"

	"berth.dev/berth/e2e/apps"
	"berth.dev/berth/e2e/harness"
)

type settings struct {
	objects    []int
	latencies  []time.Duration
	runs       int
	tools      []string
	operations []string
	noPods     bool
	berth      string
	chart      string
	scenarios  []string
}

func main() {
	var s settings
	pflag.IntSliceVar(&s.objects, "objects", []int{100}, "sizes to measure, each a multiple of five")
	pflag.DurationSliceVar(&s.latencies, "latency", []time.Duration{40 * time.Millisecond}, "round-trip times to add")
	pflag.IntVar(&s.runs, "runs", 3, "measurements per cell")
	pflag.StringSliceVar(&s.tools, "tools", toolNames(), "tools to measure")
	pflag.StringSliceVar(&s.operations, "operations", operations(), "operations to measure")
	pflag.BoolVar(&s.noPods, "no-pods", false, "scale the Deployments to zero, for the largest sizes")
	pflag.StringVar(&s.berth, "berth", "", "berth binary to measure (default: build the checkout)")
	pflag.StringVar(&s.chart, "chart", "", "write the last table as an SVG chart to this file")
	pflag.StringSliceVar(&s.scenarios, "scenarios", nil, fmt.Sprint("in place of the comparison, measure berth alone in these: ", scenarioNames()))
	pflag.Parse()
	harness.Main(s.run)
}

func (s settings) run(ctx context.Context) (err error) {
	if err := s.validate(); err != nil {
		return err
	}
	if s.berth == "" {
		dir, err := os.MkdirTemp("", "berth-bench-")
		if err != nil {
			return err
		}
		defer func() { _ = os.RemoveAll(dir) }()
		// As a release is built: without cgo a process starts sooner.
		if err := os.Setenv("CGO_ENABLED", "0"); err != nil {
			return err
		}
		if s.berth, err = harness.BuildBerth(ctx, dir, "-trimpath", "-ldflags=-s -w"); err != nil {
			return err
		}
	}
	// The tools run in a directory of their own.
	if s.berth, err = filepath.Abs(s.berth); err != nil {
		return err
	}
	if len(s.scenarios) > 0 {
		return s.runScenarios(ctx)
	}
	return s.runComparisons(ctx)
}

func (s settings) runComparisons(ctx context.Context) error {
	tools, err := s.findTools(ctx)
	if err != nil {
		return err
	}
	for _, objects := range s.objects {
		for _, latency := range s.latencies {
			err := onNewCluster(ctx, latency, func(b *bench) error {
				results, err := b.compare(ctx, s, tools, objects)
				if err != nil {
					return err
				}
				title := fmt.Sprintf("%d objects, %s round trip, median of %d", objects, latency, s.runs)
				fmt.Printf("\n### %s\n\n%s", title, results.table())
				if s.chart == "" {
					return nil
				}
				return os.WriteFile(s.chart, []byte(results.chart(title)), 0o600)
			})
			if err != nil {
				return err
			}
		}
	}
	return nil
}

func (s settings) validate() error {
	var errs []error
	for _, n := range s.objects {
		if n <= 0 || n%apps.ObjectsPerApp != 0 {
			errs = append(errs, fmt.Errorf("--objects %d: give a positive multiple of %d", n, apps.ObjectsPerApp))
		}
	}
	if s.runs < 1 {
		errs = append(errs, errors.New("--runs: give at least 1"))
	}
	return errors.Join(append(errs, oneOf("--tools", s.tools, toolNames()), oneOf("--operations", s.operations, operations()),
		oneOf("--scenarios", s.scenarios, scenarioNames()))...)
}

func oneOf(flag string, given, known []string) error {
	for _, name := range given {
		if !slices.Contains(known, name) {
			return fmt.Errorf("%s %s: choose from %v", flag, name, known)
		}
	}
	return nil
}

// findTools prints each chosen tool's version, or that it is missing.
func (s settings) findTools(ctx context.Context) ([]tool, error) {
	var found []tool
	for _, t := range allTools() {
		if !slices.Contains(s.tools, t.name) {
			continue
		}
		if t.name == berth {
			t.path = s.berth
		}
		if err := t.locate(); errors.Is(err, exec.ErrNotFound) {
			fmt.Printf("- %s: not on PATH, so it is left out\n", t.name)
			continue
		} else if err != nil {
			return nil, err
		}
		fmt.Printf("- %s: %s\n", t.name, t.version(ctx))
		found = append(found, t)
	}
	return found, nil
}
