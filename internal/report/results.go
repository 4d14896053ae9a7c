package report

import (
	"cmp"
	"errors"
	"slices"
	"strings"

	"berth.dev/berth/apply"
	applyresult "berth.dev/berth/apply/result"
	"berth.dev/berth/health"
	"berth.dev/berth/internal/report/plain"
	"berth.dev/berth/internal/report/progress"
	"berth.dev/berth/internal/report/render"
)

// outcome is how a command ended, filtered and ready for any format.
type outcome struct {
	results []*apply.Result
	// failure is the error that ended the command, or empty.
	failure string
	// document is what JSON and YAML show.
	document any
	// bundle says that the results are those of a bundle command.
	bundle bool
}

func (o outcome) markdown() string {
	text := render.Markdown(o.results, o.failure)
	if o.bundle {
		text += render.MarkdownClosing(o.results, o.failure)
	}
	return text
}

type bundleDocument struct {
	State     health.State    `json:"state"`
	Error     string          `json:"error"`
	Plan      string          `json:"plan,omitempty"`
	Instances []*apply.Result `json:"instances"`
}

// Result ends the progress and prints the result of one operation, with err, if any, on stderr. It
// returns an error only if it could not write, and has not printed that error.
func (p *Printer) Result(result *apply.Result, err error) error {
	failure := p.messageOf(err)
	if result == nil {
		return p.finish(outcome{failure: failure, document: p.sanitized(&apply.Result{Error: failure})}, err)
	}
	result = p.sanitized(result)
	result.Error = cmp.Or(result.Error, failure)
	return p.finish(outcome{results: []*apply.Result{result}, failure: cmp.Or(failure, result.Error), document: result}, err)
}

// Results is [Printer.Result] for the instances of a bundle.
func (p *Printer) Results(results []*apply.Result, err error) error {
	bundle := bundleDocument{Error: p.messageOf(err), Instances: []*apply.Result{}}
	for _, result := range results {
		if result != nil {
			bundle.Instances = append(bundle.Instances, p.sanitized(result))
		}
	}
	if bundle.State = bundle.worstState(); err == nil {
		bundle.Plan = applyresult.PlanOf(bundle.Instances)
	}
	return p.finish(outcome{results: bundle.Instances, failure: bundle.Error, document: bundle, bundle: len(bundle.Instances) > 0}, err)
}

// Error reports a failure that has no result, in every output that a result
// would have gone to.
func (p *Printer) Error(err error) {
	if writeErr := p.Result(nil, err); writeErr != nil {
		p.progress.Message(progress.Error, writeErr.Error())
	}
}

func (p *Printer) messageOf(err error) string {
	if err == nil {
		return ""
	}
	return p.filter.String(err.Error())
}

// sanitized returns a filtered copy that has every field that programs expect.
func (p *Printer) sanitized(result *apply.Result) *apply.Result {
	result = plain.Copy(p.filter, result)
	for r := result; r != nil; r = r.Rollback {
		r.State = cmp.Or(r.State, health.Failed)
		if r.Objects == nil {
			r.Objects = []apply.ObjectResult{}
		}
	}
	return result
}

func (b bundleDocument) worstState() health.State {
	if b.Error != "" {
		return health.Failed
	}
	for _, state := range []health.State{health.Failed, health.Pending, health.Unverified} {
		if slices.ContainsFunc(b.Instances, func(r *apply.Result) bool { return r.State == state }) {
			return state
		}
	}
	return health.Ready
}

// finish goes on after a failed write, so that one bad file costs no other output.
func (p *Printer) finish(o outcome, cause error) error {
	p.Close()
	// Files first: a reader that has closed stdout ends the program at the write.
	p.writeJobSummary(o)
	writeErr := errors.Join(p.writeFiles(o), p.printOutcome(o))
	for _, message := range o.errors() {
		p.progress.Message(progress.Error, message)
	}
	p.annotate(o, cause)
	return writeErr
}

func (p *Printer) printOutcome(o outcome) error {
	switch {
	case p.Structured():
		return p.printEncoded(o.document)
	case p.options.Output == formatMarkdown:
		return p.print(o.markdown())
	}
	style := p.options.style(p.options.Stdout)
	if o.bundle {
		return p.print(render.Join("\n", style.Text(o.results), style.Closing(o.results, o.failure)))
	}
	return p.print(style.Text(o.results))
}

// errors returns the command's error, and those of its results that add to it.
func (o outcome) errors() []string {
	var messages []string
	if o.failure != "" {
		messages = append(messages, o.failure)
	}
	for _, r := range o.results {
		for ; r != nil; r = r.Rollback {
			if !strings.Contains(o.failure, r.Error) {
				messages = append(messages, render.Subject(r.Instance, r.Namespace, r.Cluster)+": "+string(r.Operation)+": "+r.Error)
			}
		}
	}
	return messages
}
