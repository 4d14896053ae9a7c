// Score measures berth's verdicts against labelled objects.
//
//	go run ./health/cmd/score [-conventions] [-misses] FILE
//
// FILE holds one JSON value a line: {"source", "label", "object"}, where label
// is Healthy, Progressing, Degraded or Suspended. The last is not scored.
package main

import (
	"encoding/json"
	"errors"
	"flag"
	"fmt"
	"io"
	"os"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"berth.dev/berth/health"
)

func main() {
	conventions := flag.Bool("conventions", false, "switch the rules for custom kinds off")
	misses := flag.Bool("misses", false, "list the cases that are judged wrongly")
	flag.Parse()
	if flag.NArg() != 1 {
		fmt.Fprintln(os.Stderr, "usage: score [-conventions] [-misses] FILE")
		os.Exit(2)
	}
	judge := health.NewJudge()
	if *conventions {
		judge = health.NewConventionJudge()
	}
	if err := run(flag.Arg(0), judge, *misses); err != nil {
		fmt.Fprintln(os.Stderr, "score:", err)
		os.Exit(1)
	}
}

func run(path string, judge *health.Judge, listMisses bool) error {
	file, err := os.Open(path)
	if err != nil {
		return err
	}
	defer file.Close()
	result, err := score(file, judge)
	if err != nil {
		return fmt.Errorf("%s: %w", path, err)
	}
	if listMisses {
		for _, miss := range result.misses {
			fmt.Println(miss)
		}
	}
	total := result.healthy + result.unhealthy
	fmt.Printf("right %s, false ready %s, false block %s\n", share(total-len(result.misses), total),
		share(result.falseReady, result.unhealthy), share(result.falseBlock, result.healthy))
	return nil
}

type tally struct {
	healthy, unhealthy     int
	falseReady, falseBlock int
	misses                 []string
}

func score(cases io.Reader, judge *health.Judge) (tally, error) {
	var t tally
	decoder := json.NewDecoder(cases)
	for n := 1; ; n++ {
		var c struct {
			Source, Label string
			Object        unstructured.Unstructured
		}
		if err := decoder.Decode(&c); errors.Is(err, io.EOF) {
			return t, nil
		} else if err != nil {
			return t, fmt.Errorf("case %d: %w", n, err)
		}
		if err := t.add(c.Source, c.Label, judge.Judge(&c.Object)); err != nil {
			return t, fmt.Errorf("case %d: %w", n, err)
		}
	}
}

func (t *tally) add(source, label string, v health.Verdict) error {
	switch label {
	case "Suspended":
		return nil
	case "Healthy":
		if t.healthy++; v.State.Passes() {
			return nil
		}
		t.falseBlock++
	case "Progressing", "Degraded":
		if t.unhealthy++; !v.State.Passes() {
			return nil
		}
		t.falseReady++
	default:
		return fmt.Errorf("unknown label %q; use Healthy, Progressing, Degraded or Suspended", label)
	}
	t.misses = append(t.misses, fmt.Sprintf("%s: %s, but %s by %s: %q", source, label, v.State, v.Rule, v.Message))
	return nil
}

func share(part, whole int) string {
	return fmt.Sprintf("%.1f%% (%d/%d)", 100*float64(part)/float64(max(whole, 1)), part, whole)
}
