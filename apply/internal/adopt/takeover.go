package adopt

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"berth.dev/berth/apply/internal/ownership"
	"berth.dev/berth/apply/internal/snapshot"
	"berth.dev/berth/internal/lists"
	"berth.dev/berth/inventory"
	"berth.dev/berth/inventory/foreign"
	"berth.dev/berth/object"
)

// unfinishedRunTime is how long a run of another tool that has not ended is taken
// to be alive. None of them holds a lock, so a killed run looks the same.
const unfinishedRunTime = 10 * time.Minute

// Request asks which apps of other tools a run takes over.
type Request struct {
	Owner ownership.Instance
	// Adopted are the live objects that the run adopts.
	Adopted []*unstructured.Unstructured
	// Known are apps that no adopted object need lead to.
	Known []inventory.Takeover
	// InInput reports whether the instance or its bundle goes on having an object.
	InInput func(object.Ref) bool
	Now     time.Time
	// RendersChart says that the input is a chart that was rendered for this cluster.
	RendersChart bool
}

// Takeover is what a run takes over.
type Takeover struct {
	// Apps are those that the instance succeeds. Their Records are deleted once the gate has passed.
	Apps    []inventory.Takeover
	Records []object.Ref
	// Whole says that the input stands for all of an app, whose other objects, Rest, are pruned.
	Whole bool
	Rest  []snapshot.Object
	// Partial are the apps that go on without the adopted objects.
	Partial []foreign.App
	Notes   []string
	// Helm is the release that a chart succeeds.
	Helm *object.HelmRelease
}

// Lead names an app for [Request.Known] and the inventory.
func Lead(app foreign.App, seenIn string) inventory.Takeover {
	return inventory.Takeover{Tool: string(app.Tool), Name: app.Name, Namespace: app.Namespace, SeenIn: seenIn}
}

// Decide follows the marks on adopted objects to the records of other tools.
func Decide(r Request, v *snapshot.View) (Takeover, error) {
	var leads []inventory.Takeover
	for _, live := range r.Adopted {
		owner, _ := foreign.OwnerOf(live)
		for _, app := range owner.Apps {
			leads = append(leads, Lead(app, live.GetNamespace()))
		}
	}
	var (
		takeover Takeover
		errs     []error
	)
	seen := map[foreign.App]bool{}
	for _, lead := range append(leads, r.Known...) {
		app := foreign.App{Tool: foreign.Tool(lead.Tool), Name: lead.Name, Namespace: lead.Namespace}
		if seen[app] {
			continue
		}
		seen[app] = true
		if err := takeover.add(r, app, lead.SeenIn, v); err != nil && !errors.Is(err, errNoRecord) {
			errs = append(errs, fmt.Errorf("taking over from %s: %w", app, err))
		}
	}
	return takeover, errors.Join(errs...)
}

func (t *Takeover) add(r Request, app foreign.App, seenIn string, v *snapshot.View) error {
	if app.Tool.Reconciles() {
		t.note("%s takes its objects back unless it is suspended or they leave its source", app)
	}
	previous, err := recordReader{v: v, nearby: []string{r.Owner.Namespace, cmp.Or(seenIn, r.Owner.Namespace)}}.read(app)
	if err != nil {
		return err
	}
	// timoni leaves a run unfinished whenever it times out, and does not say when that was.
	if previous.Unfinished != "" && app.Tool != foreign.Timoni && r.Now.Sub(previous.Time) < unfinishedRunTime {
		return fmt.Errorf("it is in mid-run (%s); wait for that to end or, if it was killed, until it is %s old", previous.Unfinished, unfinishedRunTime)
	}
	rest, shared := restOf(previous, r, v)
	sameName := previous.name == r.Owner.Name && slices.ContainsFunc(previous.Storage, func(ref object.Ref) bool { return ref.Namespace == r.Owner.Namespace })
	switch {
	case !sameName && len(rest) > 0:
		t.Partial = append(t.Partial, app)
		t.note("only %d of the %d objects of %s are in the input, so that app stays, with %s; take the adopted ones out of its source before it runs again, and do not uninstall it until then",
			shared, len(previous.members), app, namesOf(rest))
		return nil
	case sameName && (app.Tool != foreign.Helm || r.RendersChart):
		t.Whole, t.Rest, t.Helm = true, append(t.Rest, rest...), cmp.Or(t.Helm, previous.helm)
	case len(rest) > 0:
		// A chart that was rendered without the cluster may lack objects that the release needs.
		t.note("these objects of %s are not in the input; they stay as they are, and berth never deletes them: %s", app, namesOf(rest))
	}
	t.Apps, t.Records = append(t.Apps, Lead(app, seenIn)), append(t.Records, previous.Storage...)
	t.note("%s is taken over; its record is removed once the gate has passed", app)
	return nil
}

// restOf returns the live objects of an app that are not in the input, and counts those that are.
func restOf(previous *previousApp, r Request, v *snapshot.View) (rest []snapshot.Object, shared int) {
	for _, member := range previous.members {
		if resource, served := v.APIs.Any(member.GroupKind(), member.Version); served && !resource.Namespaced {
			member.Namespace = ""
		}
		if r.InInput(member.Ref) {
			shared++
		} else if known := v.Proven(member.Ref, member.Version); known.Live != nil && previous.App.Owns(known.Live) && ownership.IsUnlabelled(known.Live) {
			rest = append(rest, known)
		}
	}
	return rest, shared
}

func (t *Takeover) note(format string, args ...any) {
	t.Notes = append(t.Notes, fmt.Sprintf(format, args...))
}

func namesOf(objs []snapshot.Object) string {
	const shown = 50
	names := lists.Map(objs[:min(len(objs), shown)], func(o snapshot.Object) string { return o.Live.GetKind() + "/" + o.Live.GetName() })
	if len(objs) > shown {
		names = append(names, fmt.Sprintf("and %d more", len(objs)-shown))
	}
	return strings.Join(names, ", ")
}
