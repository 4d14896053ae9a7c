package apply

import "strings"

// occasion is a set of the kinds of run that a hook is for.
type occasion int

const (
	onInstall occasion = 1 << iota
	onUpgrade
	onRollback
	onApply = onInstall | onUpgrade
)

// hook is what Helm's or Argo CD's annotations say about an object that is
// applied around a run.
type hook struct {
	is                    bool
	before, during, after occasion
	weight                int
	// weighed says that Argo CD's wave is given, which outranks Helm's weight.
	weighed bool
	// serial hooks that run to an end do so one at a time, as in Helm.
	serial bool
	// With none of the three delete policies named, the first holds.
	deleteBefore, deleteOnSuccess, deleteOnFailure bool
}

func (h hook) occasions() occasion { return h.before | h.during | h.after }

func (h hook) sharesEvent(other hook) bool {
	return h.before&other.before|h.during&other.during|h.after&other.after != 0
}

// runs reports whether any run of berth applies the hook.
func (h hook) runs() bool { return h.occasions() != 0 }

func hookAt(before, during, after occasion) func(*policy, string) {
	return func(p *policy, mark string) {
		h := &p.argoHook
		if strings.HasPrefix(mark, "helm.sh/") {
			h = &p.helmHook
		}
		h.before, h.during, h.after = h.before|before, h.during|during, h.after|after
	}
}

// An event that Helm or Argo CD does not know makes a hook that never runs.

func readHelmHook(p *policy, key, value string) error {
	// crd-install is Helm 2's way to install a CRD, which berth orders by itself.
	p.helmHook.is, p.helmHook.serial = !strings.EqualFold(strings.TrimSpace(value), "crd-install"), true
	return helmHooks.leniently(p, key, value)
}

func readArgoHook(p *policy, key, value string) error {
	p.argoHook.is = true
	return argoHooks.leniently(p, key, value)
}

// chooseHook follows Argo CD, which ignores Helm's events on an object that has
// its own, and takes Helm's weight for the wave if there is none.
func (p *policy) chooseHook() {
	chosen := p.helmHook
	if p.argoHook.is {
		if chosen = p.argoHook; !chosen.weighed && p.wave == 0 {
			p.wave = p.helmHook.weight
		}
	}
	chosen.deleteBefore, chosen.deleteOnSuccess, chosen.deleteOnFailure = p.hook.deleteBefore, p.hook.deleteOnSuccess, p.hook.deleteOnFailure
	p.hook = chosen
}

var (
	helmHooks = oneOf{
		"pre-install": hookAt(onInstall, 0, 0), "post-install": hookAt(0, 0, onInstall),
		"pre-upgrade": hookAt(onUpgrade, 0, 0), "post-upgrade": hookAt(0, 0, onUpgrade),
		"pre-rollback": hookAt(onRollback, 0, 0), "post-rollback": hookAt(0, 0, onRollback),
	}
	argoHooks = oneOf{
		"presync": hookAt(onApply, 0, 0), "sync": hookAt(0, onApply, 0), "postsync": hookAt(0, 0, onApply), "skip": skip,
	}
	helmDeletions = oneOf{"before-hook-creation": deleteBefore, "hook-succeeded": deleteOnSuccess, "hook-failed": deleteOnFailure}
	argoDeletions = oneOf{"beforehookcreation": deleteBefore, "hooksucceeded": deleteOnSuccess, "hookfailed": deleteOnFailure}
)

func deleteBefore(p *policy, _ string)    { p.hook.deleteBefore = true }
func deleteOnSuccess(p *policy, _ string) { p.hook.deleteOnSuccess = true }
func deleteOnFailure(p *policy, _ string) { p.hook.deleteOnFailure = true }

// readHookWeight takes a value that is no integer for 0, as Helm does.
func readHookWeight(p *policy, _, value string) error {
	p.helmHook.weight, _ = parseInteger(value)
	return nil
}
