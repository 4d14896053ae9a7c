package render

import (
	"encoding/xml"
	"fmt"
	"strings"

	"berth.dev/berth/apply"
	"berth.dev/berth/health"
)

type junitTotals struct {
	Tests    int `xml:"tests,attr"`
	Failures int `xml:"failures,attr"`
	Errors   int `xml:"errors,attr"`
	Skipped  int `xml:"skipped,attr"`
}

type junitReport struct {
	XMLName xml.Name `xml:"testsuites"`
	junitTotals
	Suites []junitSuite `xml:"testsuite"`
}

type junitSuite struct {
	Name string `xml:"name,attr"`
	junitTotals
	Time  string      `xml:"time,attr"`
	Cases []junitCase `xml:"testcase"`
}

type junitCase struct {
	Name    string        `xml:"name,attr"`
	Class   string        `xml:"classname,attr"`
	Time    string        `xml:"time,attr,omitempty"`
	File    string        `xml:"file,attr,omitempty"`
	Line    int           `xml:"line,attr,omitempty"`
	Failure *junitProblem `xml:"failure"`
	Error   *junitProblem `xml:"error"`
	Skipped *junitProblem `xml:"skipped"`
}

type junitProblem struct {
	Message string `xml:"message,attr"`
	Type    string `xml:"type,attr,omitempty"`
	Text    string `xml:",chardata"`
}

// JUnit returns a suite for each result with a case for each object. It is
// green only if the operation succeeded. Failure is the error of the operation as a whole.
func JUnit(results []*apply.Result, failure string) ([]byte, error) {
	var report junitReport
	unreported := failure
	for _, r := range results {
		for ; r != nil; r = r.Rollback {
			report.add(Join(" ", Join("/", r.Cluster, r.Namespace, r.Instance), string(r.Operation)), r.Seconds, junitCases(r))
			if r.Error != "" && strings.Contains(failure, r.Error) {
				unreported = ""
			}
		}
	}
	if unreported != "" {
		report.add("berth", 0, []junitCase{errorCase(unreported)})
	}
	data, err := xml.MarshalIndent(report, "", "  ")
	return fmt.Appendf(nil, "%s%s\n", xml.Header, data), err
}

func (r *junitReport) add(name string, seconds float64, cases []junitCase) {
	suite := junitSuite{Name: name, Time: fmt.Sprintf("%.3f", seconds), Cases: cases}
	for i := range cases {
		cases[i].Class = name
		suite.count(cases[i])
		r.count(cases[i])
	}
	r.Suites = append(r.Suites, suite)
}

func (t *junitTotals) count(c junitCase) {
	t.Tests++
	switch {
	case c.Failure != nil:
		t.Failures++
	case c.Error != nil:
		t.Errors++
	case c.Skipped != nil:
		t.Skipped++
	}
}

func errorCase(message string) junitCase {
	first, _, _ := strings.Cut(message, "\n")
	return junitCase{Name: "run", Error: &junitProblem{Message: first, Text: message}}
}

func junitCases(r *apply.Result) []junitCase {
	var cases []junitCase
	if r.Error != "" {
		cases = append(cases, errorCase(r.Error))
	} else if failsWithoutBlocker(r) {
		cases = append(cases, junitCase{Name: "gate", Failure: &junitProblem{Message: headlineOf(r), Type: string(r.State)}})
	}
	for i := range r.Objects {
		o := &r.Objects[i]
		c := junitCase{Name: Name(o, r.Namespace), Time: fmt.Sprintf("%.3f", o.Seconds)}
		if o.Origin != nil {
			c.File, c.Line = o.Origin.File, o.Origin.Line
		}
		if Blocks(o) {
			c.Failure = &junitProblem{Message: Reason(o), Type: string(o.State), Text: explanation(o)}
		} else if o.State == health.Paused || o.State == health.Unverified || o.Action == apply.Skipped {
			c.Skipped = &junitProblem{Message: Join(": ", string(o.State), why(o))}
		}
		cases = append(cases, c)
	}
	return cases
}

// failsWithoutBlocker is true when --strict refuses an unverified object.
func failsWithoutBlocker(r *apply.Result) bool {
	return r.Error == "" && !succeeded(r) && len(filter(r, Blocks)) == 0
}
