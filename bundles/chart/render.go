package chart

import (
	"cmp"
	"context"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"time"

	"berth.dev/berth/bundles/chart/internal/draw"
	"berth.dev/berth/bundles/internal/secrets"
	"berth.dev/berth/internal/cuelimit"
	"berth.dev/berth/object"
)

// Request is all that a render depends on besides the chart.
type Request struct {
	Name      string
	Namespace string
	Values    Values

	// Cluster is the cluster to render for. Without one, the render is that of
	// helm template: lookups find nothing, and the instance gets no state.
	Cluster Cluster
	// Offline holds --kube-version and --api-versions for a render without a
	// cluster. The APIs are added to the built-in ones.
	Offline Capabilities

	// Revision is the number that a new revision would get. The default is 1.
	Revision int
	// IsUpgrade says that the instance, or Helm's release, has been installed.
	IsUpgrade bool
	// Previous is what ran before, if anything did.
	Previous *Previous
	// Regenerate draws all random values anew.
	Regenerate bool
}

// Result is a rendered chart.
type Result struct {
	// Instance holds the objects of crds/ first, and hooks as annotated objects.
	Instance object.Instance
	// Repeated says that the objects are those of Previous.
	Repeated bool
	// Warnings are full sentences for the user.
	Warnings []string
}

// Render builds an instance. It changes neither the chart nor the request.
// Mistakes in the input are reported as [*object.InputError], and quote no secret.
func (c *Chart) Render(ctx context.Context, request Request) (Result, error) {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	r := &renderer{chart: c, request: request, known: secrets.Of(), answers: &answers{cluster: request.Cluster}}
	result, err := cuelimit.Within(ctx, func() (Result, error) { return r.render(ctx) })
	if err != nil && ctx.Err() != nil {
		return Result{}, context.Cause(ctx)
	} else if err != nil {
		r.known.Add(c.private(request.Values)...)
		return Result{}, r.known.Redact(c.explainLimit(err))
	}
	return result, nil
}

// attempt is a render under one set of assumptions.
type attempt struct {
	*execution
	draw.Result
	repeated bool
}

func (r *renderer) render(ctx context.Context) (Result, error) {
	last, err := r.request.Previous.state()
	if err != nil && !r.request.Regenerate {
		return Result{}, err
	}
	if r.request.Cluster != nil {
		go r.answers.prefetch(ctx, last.Lookups)
	}
	if err := r.prepare(ctx); err != nil {
		return Result{}, err
	}
	var done attempt
	switch previous := r.request.Previous; {
	case r.request.Cluster == nil:
		done.execution = r.execution(ctx, r.nextRelease(0), nil)
		done.Result, err = done.templates.Replay(draw.Memory{})
	case last.Version == 0 && previous != nil && previous.Helm != nil:
		done, err = r.takeOver(ctx, previous.Helm)
	default:
		done, err = r.follow(ctx, last)
	}
	if err != nil {
		return Result{}, err
	}
	return r.result(done, last)
}

// follow repeats the last render if nothing that the chart reads has changed,
// and otherwise renders a new revision.
func (r *renderer) follow(ctx context.Context, last state) (attempt, error) {
	if r.request.Regenerate {
		last.Memory = draw.Memory{}
	} else if last.Input == r.input {
		again := r.execution(ctx, release{last.Revision, last.IsInstall}, &last)
		// An error here may come of pretending, and otherwise recurs below.
		if result, err := again.templates.Replay(last.Memory); err == nil && result.Digest == last.Output && !again.view.edited {
			return attempt{execution: again, Result: result, repeated: true}, nil
		}
	}
	if !r.request.Regenerate {
		last.Memory = r.request.Previous.withUndone(last.Memory)
	}
	next, err := r.upgrade(ctx, last, nil)
	if err != nil || len(last.Members) == 0 || len(last.Checksums()) == 0 {
		return next, err
	}
	// A helper that draws a password unless it can look one up draws a second one
	// for the checksum. Finding the Secret would change that, and restart pods.
	if steady, err := r.upgrade(ctx, last, &last); err == nil && steady.DiffersOnlyInChecksums(next.Output) {
		return steady, nil
	}
	return next, nil
}

func (r *renderer) upgrade(ctx context.Context, last state, repeat *state) (attempt, error) {
	next := r.execution(ctx, r.nextRelease(last.Revision), repeat)
	result, err := next.templates.Upgrade(last.Memory, time.Now())
	return attempt{execution: next, Result: result}, err
}

// nextRelease counts on from the last revision that templates saw, which is
// ahead of the instance's own after a takeover.
func (r *renderer) nextRelease(last int) release {
	return release{revision: max(r.request.Revision, last+1), isInstall: !r.request.IsUpgrade}
}

func (r *renderer) result(done attempt, last state) (Result, error) {
	instance := object.Instance{
		Name: r.request.Name, Namespace: r.request.Namespace, Source: r.chart.Source, Values: r.valuesText,
		Objects: slices.Concat(r.crds, done.Objects), Notes: done.Notes, Secrets: done.secrets(),
	}
	for _, obj := range r.crds {
		if isCRD(obj) {
			instance.ChartCRDs = append(instance.ChartCRDs, obj.GetName())
		}
	}
	result := Result{Instance: instance, Repeated: done.repeated, Warnings: r.warnings(done)}
	if r.request.Cluster == nil {
		return result, nil
	}
	if done.repeated && last.Version != 0 {
		result.Instance.ChartState = r.request.Previous.State
		return result, nil
	}
	next := state{
		Version: stateVersion, Input: r.input, Output: done.Digest, Revision: done.release.revision, IsInstall: done.release.isInstall,
		AbsentAPIs: without(DefinedAPIs(done.Objects), done.apis), Integers: r.request.Values.integers(), Memory: done.Memory,
	}
	next.Lookups, next.Members = done.view.record(instance.Objects, r.request.Namespace, append(last.Members, r.helmMembers...))
	var err error
	result.Instance.ChartState, err = json.Marshal(next)
	return result, err
}

// secrets returns the drawn values, and those of Secrets that were looked up and
// that the objects or the notes show.
func (a attempt) secrets() []string {
	values := a.Secrets()
	if seen := a.view.secretValues(); len(seen) > 0 {
		var shown strings.Builder
		shown.WriteString(a.Notes)
		for _, obj := range a.Objects {
			if !isCRD(obj) {
				eachScalar(nil, obj.Object, func(_ []string, value any) { fmt.Fprintln(&shown, value) })
			}
		}
		values = append(values, slices.DeleteFunc(seen, func(value string) bool {
			return value == "" || !strings.Contains(shown.String(), value) && !strings.Contains(shown.String(), base64.StdEncoding.EncodeToString([]byte(value)))
		})...)
	}
	slices.Sort(values)
	return slices.Compact(values)
}

func (r *renderer) warnings(done attempt) []string {
	var warnings []string
	if r.chart.helm.Metadata.Deprecated {
		warnings = append(warnings, fmt.Sprintf("The chart %q is deprecated.", r.chart.Source.Chart))
	}
	for _, certificate := range done.Memory.Expiring(time.Now()) {
		warnings = append(warnings, fmt.Sprintf("The certificate that the chart generated for %q is valid only until %s; the next change of the chart or its values renews it.",
			cmp.Or(certificate.Subject.CommonName, r.request.Name), certificate.NotAfter.Format(time.DateOnly)))
	}
	return warnings
}
