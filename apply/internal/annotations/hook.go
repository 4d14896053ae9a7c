package annotations

import (
	"strconv"
	"strings"
)

// Events is a set of the kinds of run that a hook is for.
type Events int

// The kinds of run.
const (
	Install Events = 1 << iota
	Upgrade
	Rollback
)

// Command is a set of the moments outside an apply that one of Helm's hooks is for.
type Command int

// The moments.
const (
	Test Command = 1 << iota
	PreDelete
	PostDelete
)

// Hook is what Helm's or Argo CD's annotations say about an object that is
// applied around a run. An event that its tool does not know is ignored.
type Hook struct {
	Is                    bool
	Before, During, After Events
	Commands              Command
	Weight                int
	// Helm says that it follows Helm's rules: Jobs and Pods run one at a time,
	// and nothing else is waited for.
	Helm bool
	// With none of the three delete policies named, the first holds.
	DeleteBefore, DeleteOnSuccess, DeleteOnFailure bool
	// Straddles says that the hook runs once, though Helm's and Argo CD's events
	// together name both a time before the run and one after it.
	Straddles bool
}

// Events returns the runs that the hook is part of.
func (h Hook) Events() Events { return h.Before | h.During | h.After }

// Runs reports whether any run of berth applies the hook.
func (h Hook) Runs() bool { return h.Events() != 0 }

// SharesEvent reports whether two hooks can be due at the same moment.
func (h Hook) SharesEvent(other Hook) bool {
	return h.Before&other.Before|h.During&other.During|h.After&other.After != 0
}

func (h *Hook) addEvents(value string, known map[string]Hook) {
	h.Is = true
	for word := range strings.SplitSeq(value, ",") {
		event := known[strings.ToLower(strings.TrimSpace(word))]
		h.Before, h.During, h.After = h.Before|event.Before, h.During|event.During, h.After|event.After
		h.Commands |= event.Commands
	}
}

var (
	helmEvents = map[string]Hook{
		"pre-install": {Before: Install}, "post-install": {After: Install},
		"pre-upgrade": {Before: Upgrade}, "post-upgrade": {After: Upgrade},
		"pre-rollback": {Before: Rollback}, "post-rollback": {After: Rollback},
		"pre-delete": {Commands: PreDelete}, "post-delete": {Commands: PostDelete},
		"test": {Commands: Test}, "test-success": {Commands: Test},
	}
	argoEvents = map[string]Hook{
		"presync": {Before: Install | Upgrade}, "sync": {During: Install | Upgrade}, "postsync": {After: Install | Upgrade},
	}
)

func readHelmHook(p *parser, _, value string) error {
	// crd-install is Helm 2's way to install a CRD, which berth orders by itself.
	if !strings.EqualFold(strings.TrimSpace(value), "crd-install") {
		p.helm.addEvents(value, helmEvents)
		p.helm.Helm = true
	}
	return nil
}

func readArgoHook(p *parser, key, value string) error {
	p.argo.addEvents(value, argoEvents)
	return oneOf{"skip": skip}.leniently(p, key, value)
}

// readHookWeight takes a value that is no integer for 0, as Helm does.
func readHookWeight(p *parser, _, value string) error {
	p.helm.Weight, _ = strconv.Atoi(strings.TrimSpace(value))
	return nil
}

func deleteBefore(p *parser, _ string)    { p.Hook.DeleteBefore = true }
func deleteOnSuccess(p *parser, _ string) { p.Hook.DeleteOnSuccess = true }
func deleteOnFailure(p *parser, _ string) { p.Hook.DeleteOnFailure = true }

// chooseHook follows Argo CD, which ignores Helm's events on an object that has
// its own, and takes Helm's weight for the wave if there is none.
func (p *parser) chooseHook() {
	chosen, helm, argo := p.helm, p.helm, p.argo
	if argo.Is {
		if chosen = argo; !p.hasWave {
			p.Wave = helm.Weight
		}
		chosen.Straddles = argo.Before&argo.After == 0 &&
			(argo.Before != 0 && helm.After != 0 || argo.After != 0 && helm.Before != 0 || helm.Before&helm.After != 0)
	}
	chosen.DeleteBefore, chosen.DeleteOnSuccess, chosen.DeleteOnFailure = p.Hook.DeleteBefore, p.Hook.DeleteOnSuccess, p.Hook.DeleteOnFailure
	p.Hook = chosen
}
