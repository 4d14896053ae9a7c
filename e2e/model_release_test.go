package e2e

import (
	"fmt"
	"strings"
)

// appRelease is one input of the modelled application. Every Job's image has the
// number of the release that brought it, so no two inputs ask for the same work.
type appRelease struct {
	number int
	// migration is the number of the release that brought the migration Job.
	migration int
	// hook is the annotation that makes a hook of another Job.
	hook string
	// served is the one version of the CRD that is served, and hulls are its resources.
	served string
	hulls  []string
	hasPVC bool
	// adopted are ConfigMaps that another tool made.
	adopted []string
	// broken is what only a release that fails has.
	broken string
}

var hookAnnotations = []string{
	`helm.sh/hook: "pre-install,pre-upgrade"`,
	`helm.sh/hook: "post-install,post-upgrade", helm.sh/hook-delete-policy: hook-succeeded`,
	"argocd.argoproj.io/hook: PreSync",
	"argocd.argoproj.io/hook: PostSync, argocd.argoproj.io/hook-delete-policy: HookSucceeded",
}

func (r appRelease) migrationImage() string { return fmt.Sprint("migrate:", r.migration) }
func (r appRelease) hookImage() string      { return fmt.Sprint("hook:", r.number) }

func (r appRelease) configMaps() holding {
	all := holdingOf("adopted", r.adopted...)
	all["settings"] = fmt.Sprint(r.number)
	return all
}

// files returns the release's directory of manifests, by file name.
func (r appRelease) files() map[string]string {
	ttl := ""
	if r.migration%2 == 0 {
		ttl = "ttlSecondsAfterFinished: 1,"
	}
	files := map[string]string{
		"config.yaml": r.configMaps().yaml(),
		"secret.yaml": "{apiVersion: v1, kind: Secret, metadata: {name: token}, stringData: {token: made-for-the-model}}\n",
		"jobs.yaml": jobRunning(r.migrationImage(), fmt.Sprint("name: migrate-", r.migration), ttl) +
			jobRunning(r.hookImage(), "name: hook, annotations: {"+r.hook+"}", ""),
		"hulls.yaml": r.definition(),
	}
	for _, name := range r.hulls {
		files["hulls.yaml"] += strings.Replace(hull("a", "name: "+name), "/v1", "/"+r.served, 1)
	}
	if r.hasPVC {
		files["pvc.yaml"] = modelPVC("name: data")
	}
	if r.broken != "" {
		files["broken.yaml"] = r.broken
	}
	return files
}

// definition lists both versions at all times, since a stored one cannot be dropped.
func (r appRelease) definition() string {
	unserved := otherVersion(r.served)
	return strings.Replace(hullDefinition("a", "v2", "v1"), unserved+", served: true", unserved+", served: false", 1)
}

func otherVersion(version string) string { return map[string]string{"v1": "v2", "v2": "v1"}[version] }

func modelPVC(metadata string) string {
	return "---\n{apiVersion: v1, kind: PersistentVolumeClaim, metadata: {" + metadata +
		"}, spec: {storageClassName: $NS, accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}}}\n"
}
