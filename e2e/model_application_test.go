package e2e

import (
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"berth.dev/berth/e2e/rig"
)

// appModel is a model of the instance "shop" through upgrades, takeovers and
// failures, and of a bundle that is deployed twice beside it. This file has the
// steps; what must hold after each is in model_checks_test.go.
type appModel struct {
	t      *testing.T
	e      *rig.Env
	random *rand.Rand
	jobs   *jobLedger

	// serial numbers releases and what others make.
	serial int
	served string
	// passed are the revisions that a rollback may go back to. The last is live.
	passed []appRelease
	// mustHaveRun are the images of the Jobs of every release that has passed.
	mustHaveRun []string
	// precious has the UID of each PVC and foreign Secret, and of each Hull that owns a PVC.
	precious map[string]string
	// unrecorded are objects that berth leaves in place with no record: what a delete keeps, and what it releases.
	unrecorded map[string]bool
	// bundles has the value that the bundle's ConfigMap holds in each namespace.
	bundles map[string]holding
}

func newAppModel(t *testing.T, e *rig.Env, random *rand.Rand) *appModel {
	t.Helper()
	e.Apply("admin", "---\n{apiVersion: storage.k8s.io/v1, kind: StorageClass, metadata: {name: $NS}, provisioner: example.com/none, volumeBindingMode: WaitForFirstConsumer}")
	m := &appModel{
		t: t, e: e, random: random, jobs: openJobLedger(t, e), served: "v1",
		precious: map[string]string{}, unrecorded: map[string]bool{}, bundles: map[string]holding{},
	}
	m.upgrade()
	return m
}

func (m *appModel) steps() []func() {
	return []func(){
		m.upgrade, m.upgrade, m.applyAgain, m.repairDrift, m.rollBack, m.rollBack,
		m.failAndRollBack, m.failThenRollBack, m.failThenFix,
		m.takeOverFromHelm, m.takeOverFromKubectl, m.changeCRDVersion, m.dropTheOwnerOfAPVC,
		m.emptyAFile, m.deleteAndInstall, m.deleteOneOfTwoBundles,
	}
}

func (m *appModel) live() appRelease { return m.passed[len(m.passed)-1] }

func (m *appModel) next() int {
	m.serial++
	return m.serial
}

func (m *appModel) coin() bool { return m.random.IntN(2) == 0 }

func (m *appModel) draw() appRelease {
	r := appRelease{number: m.next(), hook: oneOf(m.random, hookAnnotations), served: m.served, hasPVC: m.coin()}
	if r.migration = r.number; len(m.passed) > 0 && m.coin() {
		r.migration = m.live().migration
	}
	for _, name := range []string{"bow", "keel", "stern"} {
		if m.coin() {
			r.hulls = append(r.hulls, name)
		}
	}
	return r
}

// write makes deploy/ hold the release and nothing else.
func (m *appModel) write(r appRelease) {
	if err := os.RemoveAll(filepath.Join(m.e.Dir, "deploy")); err != nil {
		m.t.Fatal(err)
	}
	for name, content := range r.files() {
		m.e.Write("deploy/"+name, content)
	}
}

func (m *appModel) apply(flags ...string) rig.Result {
	return m.e.Berth(append([]string{"apply", "shop", "-f", "deploy", "--timeout=90s"}, flags...)...)
}

func (m *appModel) deploy(what string, r appRelease, flags ...string) {
	m.t.Logf("%s: %+v", what, r)
	m.write(r)
	m.apply(flags...).Exits(0)
	m.passed = append(m.passed, r)
	m.mustHaveRun = append(m.mustHaveRun, r.migrationImage(), r.hookImage())
	delete(m.unrecorded, "CustomResourceDefinition/hulls.a."+m.e.Namespace+".test")
	if r.hasPVC {
		m.cherish("PersistentVolumeClaim/data")
		delete(m.unrecorded, "PersistentVolumeClaim/data")
	}
}

// cherish notes that an object must outlive every step from now on.
func (m *appModel) cherish(ref string) {
	if m.precious[ref] == "" {
		m.precious[ref] = string(m.objects()[ref].GetUID())
	}
}

// forgetEarlier keeps rollbacks from crossing a change that they do not simply undo.
func (m *appModel) forgetEarlier() { m.passed = []appRelease{m.live()} }

func (m *appModel) upgrade() { m.deploy("upgrade", m.draw()) }

func (m *appModel) applyAgain() { m.deploy("apply again", m.live()) }

func (m *appModel) repairDrift() {
	m.e.Patch("kubectl-edit", "configmap/settings", "{data: {value: edited}}")
	m.deploy("repair drift", m.live())
}

func (m *appModel) rollBack() {
	// Only the recent revisions are sure to be kept.
	for _, earlier := range slices.Backward(m.passed[max(0, len(m.passed)-3):]) {
		if earlier.number != m.live().number {
			m.t.Log("roll back to release", earlier.number)
			m.e.Berth("rollback", "shop").Exits(0)
			m.passed = append(m.passed, earlier)
			return
		}
	}
	m.upgrade()
	m.rollBack()
}

// fail applies a release that adopts a Secret, adds a CRD with a resource, and
// then fails. undo is what the user does about it.
func (m *appModel) fail(undo func(), flags ...string) {
	r := m.draw()
	m.t.Logf("fail %v: %+v", flags, r)
	secret := m.handMadeSecret()
	m.unrecorded["Secret/"+secret] = true
	group := fmt.Sprint("new", r.number)
	r.broken = foreignSecret(secret) + hullDefinition(group, "v1") + hull(group, "name: new") +
		jobRunning("fail", fmt.Sprintf(`name: check-%d, annotations: {berth.dev/wave: "1"}`, r.number), "")
	m.write(r)
	m.apply(append(flags, "--overwrite-ownership")...).Exits(3)
	if r.hasPVC {
		m.cherish("PersistentVolumeClaim/data")
	}
	m.checkNothingIsLost()

	undo()
	expectEqual(m.t, "resources of the CRD that the failed release added", len(m.hulls(group, "v1")), 0)
	definition := "customresourcedefinition/hulls." + group + ".$NS.test"
	m.e.Delete(definition)
	m.e.AwaitGone(definition)
}

func (m *appModel) failAndRollBack() {
	m.fail(func() { m.passed = append(m.passed, m.live()) }, "--rollback-on-failure")
}

func (m *appModel) failThenRollBack() {
	m.fail(func() {
		m.e.Berth("rollback", "shop").Exits(0)
		m.passed = append(m.passed, m.live())
	})
}

func (m *appModel) failThenFix() { m.fail(m.upgrade) }

func foreignSecret(name string) string {
	return "---\n{apiVersion: v1, kind: Secret, metadata: {name: " + name + "}, data: {password: bm90LWJlcnRocw==}}\n"
}

func (m *appModel) handMadeSecret() string {
	name := fmt.Sprint("hand-made-", m.next())
	m.e.Apply("kubectl-create", foreignSecret(name))
	m.cherish("Secret/" + name)
	return name
}

// takeOverFromHelm adopts most of a release of another name, and not its password.
func (m *appModel) takeOverFromHelm() {
	r := m.draw()
	release := fmt.Sprint("old-", r.number)
	r.adopted = []string{release + "-a", release + "-b"}
	likeHelm(m.t, m.e, release, "deployed", strings.TrimPrefix(holdingOf("adopted", r.adopted...).yaml(), "---\n")+foreignSecret(release))
	m.cherish("Secret/" + release)
	m.deploy("take over from Helm", r, "--overwrite-ownership")
	m.forgetEarlier()
}

func (m *appModel) takeOverFromKubectl() {
	r := m.draw()
	r.adopted = []string{fmt.Sprint("old-", r.number)}
	m.e.Apply("kubectl", holdingOf("by hand", r.adopted...).yaml())
	m.deploy("take over from kubectl", r, "--overwrite-ownership")
	m.forgetEarlier()
}

// changeCRDVersion stops serving one version, serves the other and drops a resource, all in one apply.
func (m *appModel) changeCRDVersion() {
	before := m.draw()
	before.hulls = append(before.hulls, "dropped")
	m.deploy("add a resource", before)
	m.served = otherVersion(m.served)
	m.deploy("change the CRD's version", m.draw())
	m.forgetEarlier()
}

// dropTheOwnerOfAPVC takes a resource out of the input after its operator has made a PVC for it.
func (m *appModel) dropTheOwnerOfAPVC() {
	r := m.draw()
	name := fmt.Sprint("owner-", r.number)
	r.hulls = append(r.hulls, name)
	m.deploy("add a resource", r)
	m.cherish("Hull/" + name)
	m.e.Apply("operator", modelPVC(fmt.Sprintf("name: %s, ownerReferences: [{apiVersion: a.$NS.test/%s, kind: Hull, name: %[1]s, uid: %[3]s}]",
		name, m.served, m.precious["Hull/"+name])))
	m.cherish("PersistentVolumeClaim/" + name)
	m.deploy("drop the owner of a PVC", m.draw())
}

func (m *appModel) emptyAFile() {
	name, content := oneOf(m.random, []string{"secret.yaml", "config.yaml", "hulls.yaml"}), oneOf(m.random, []string{"", "Error: failed to decrypt\n"})
	m.t.Logf("leave %s holding %q", name, content)
	m.write(m.live())
	m.e.Write("deploy/"+name, content)
	m.e.Requests()
	m.apply().Exits(1).Says(name)
	expectNoWrite(m.t, m.e)
}

func (m *appModel) deleteAndInstall() {
	m.t.Log("delete")
	m.e.Berth("delete", "shop").Exits(0)
	for ref, obj := range m.objects() {
		if isOfShop(obj) {
			if m.precious[ref] == "" && obj.GetKind() != "CustomResourceDefinition" {
				m.t.Errorf("%s has outlived its instance", ref)
			}
			m.unrecorded[ref] = true
		}
	}
	m.passed = nil
	m.checkNothingIsLost()
	m.deploy("install", m.draw())
}

// deleteOneOfTwoBundles deploys a bundle of one name to two namespaces, and deletes it from one.
func (m *appModel) deleteOneOfTwoBundles() {
	namespaces := []string{m.e.Namespace + "-live", m.e.Namespace + "-preview"}
	for _, namespace := range namespaces {
		m.bundles[namespace] = holdingOf(fmt.Sprint(m.next()), "page")
		m.e.Write(namespace+".yaml", m.bundles[namespace].yaml())
		m.e.Write(namespace+".cue", fmt.Sprintf(`bundle: {apiVersion: "v1alpha1", name: "$NS", instances: web: {namespace: %q, manifests: ["%[1]s.yaml"]}}`, namespace))
		m.e.Berth("bundle", "apply", "-f", namespace+".cue").Exits(0)
	}
	namespace := oneOf(m.random, namespaces)
	m.t.Log("delete the bundle in", namespace)
	m.e.Berth("bundle", "delete", "-f", namespace+".cue").Exits(0)
	m.bundles[namespace] = nil
}
