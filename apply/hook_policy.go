package apply

import "strings"

// occasion is a set of the kinds of run that a hook is for.
type occasion int

const (
	onInstall occasion = 1 << iota
	onUpgrade
	onRollback
	onAnyRun = onInstall | onUpgrade | onRollback
)

// hook is what Helm's or Argo CD's annotations say about an object that is
// applied around a run.
type hook struct {
	is                    bool
	before, during, after occasion
	weight                int
	// serial hooks that run to an end do so one at a time, as in Helm.
	serial bool
	// With none of the three delete policies named, the first holds.
	deleteBefore, deleteOnSuccess, deleteOnFailure bool
}

func (h hook) occasions() occasion { return h.before | h.during | h.after }

// runs reports whether any run of berth applies the hook.
func (h hook) runs() bool { return h.occasions() != 0 }

func hookAt(before, during, after occasion) func(*policy, string) {
	return func(p *policy, mark string) {
		h := &p.hook
		h.is, h.serial = true, h.serial || strings.HasPrefix(mark, "helm.sh/")
		h.before, h.during, h.after = h.before|before, h.during|during, h.after|after
	}
}

var (
	neverRun  = hookAt(0, 0, 0)
	helmHooks = oneOf{
		"pre-install": hookAt(onInstall, 0, 0), "post-install": hookAt(0, 0, onInstall),
		"pre-upgrade": hookAt(onUpgrade, 0, 0), "post-upgrade": hookAt(0, 0, onUpgrade),
		"pre-rollback": hookAt(onRollback, 0, 0), "post-rollback": hookAt(0, 0, onRollback),
		"pre-delete": neverRun, "post-delete": neverRun, "test": neverRun, "test-success": neverRun, "test-failure": neverRun,
		// Helm 2's way to install a CRD, which berth orders by itself.
		"crd-install": nil,
	}
	argoHooks = oneOf{
		"presync": hookAt(onAnyRun, 0, 0), "sync": hookAt(0, onAnyRun, 0), "postsync": hookAt(0, 0, onAnyRun),
		"syncfail": neverRun, "predelete": neverRun, "postdelete": neverRun, "skip": skip,
	}
	hookDeletions = oneOf{
		"before-hook-creation": deleteBefore, "hook-succeeded": deleteOnSuccess, "hook-failed": deleteOnFailure,
		"beforehookcreation": deleteBefore, "hooksucceeded": deleteOnSuccess, "hookfailed": deleteOnFailure,
	}
)

func deleteBefore(p *policy, _ string)    { p.hook.deleteBefore = true }
func deleteOnSuccess(p *policy, _ string) { p.hook.deleteOnSuccess = true }
func deleteOnFailure(p *policy, _ string) { p.hook.deleteOnFailure = true }

func readHookWeight(p *policy, _, value string) (err error) {
	p.hook.weight, err = parseInteger(value)
	return err
}
