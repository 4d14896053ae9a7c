package e2e

import (
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"berth.dev/berth/e2e/rig"
)

// check is what must hold of the application and the bundles after every step.
func (m *appModel) check() {
	m.checkNothingIsLost()
	m.checkTheReleaseIsLive()
	for namespace, want := range m.bundles {
		expectSettled(m.t, m.e.In(namespace), "web", want)
	}
}

// checkNothingIsLost holds at all times, also after a run that has failed.
func (m *appModel) checkNothingIsLost() {
	live, recorded := m.objects(), m.recorded()
	for ref, obj := range live {
		if isOfShop(obj) && !recorded[ref] && !m.unrecorded[ref] {
			m.t.Errorf("%s is live and not recorded", ref)
		}
	}
	for ref, uid := range m.precious {
		if live[ref] == nil || string(live[ref].GetUID()) != uid {
			m.t.Errorf("%s is lost", ref)
		} else if password, _, _ := unstructured.NestedString(live[ref].Object, "data", "password"); live[ref].GetKind() == "Secret" && password == "" {
			m.t.Errorf("%s has lost its password", ref)
		}
	}
	completions := m.jobs.completions()
	for image, count := range completions {
		if count > 1 {
			m.t.Errorf("the Job that runs %s has completed %d times", image, count)
		}
	}
	for _, image := range m.mustHaveRun {
		if completions[image] == 0 {
			m.t.Errorf("a release has passed, and its Job that runs %s never completed", image)
		}
	}
}

func (m *appModel) checkTheReleaseIsLive() {
	expectEqual(m.t, "ConfigMaps", liveHolding(m.t, m.e, "shop"), m.live().configMaps())
	m.e.Get("secret/token")
	var hulls []string
	for _, obj := range m.hulls("a", m.served) {
		if m.precious["Hull/"+obj.GetName()] == "" || slices.Contains(m.live().hulls, obj.GetName()) {
			hulls = append(hulls, obj.GetName())
		}
	}
	expectSet(m.t, "Hulls", hulls, m.live().hulls...)
	m.e.Berth("status", "shop").Exits(0)
}

func isOfShop(obj *unstructured.Unstructured) bool {
	return obj.GetLabels()["berth.dev/instance"] == "shop"
}

// objects returns, by "Kind/name", all of the kinds in play that is not being deleted.
func (m *appModel) objects() map[string]*unstructured.Unstructured {
	all := slices.Concat(m.hulls("a", m.served), m.e.List("customresourcedefinitions", "berth.dev/namespace=$NS"))
	for _, kind := range []string{"configmaps", "secrets", "jobs", "persistentvolumeclaims"} {
		all = append(all, m.e.List(kind, "")...)
	}
	byRef := map[string]*unstructured.Unstructured{}
	for _, obj := range all {
		if obj.GetDeletionTimestamp() == nil {
			byRef[obj.GetKind()+"/"+obj.GetName()] = &obj
		}
	}
	return byRef
}

// hulls names the version, since the rig remembers the first that it saw served.
func (m *appModel) hulls(group, version string) (hulls []unstructured.Unstructured) {
	resource := schema.GroupVersionResource{Group: group + "." + m.e.Namespace + ".test", Version: version, Resource: "hulls"}
	m.e.Eventually(func() error {
		list, err := m.e.Cluster.Dynamic.Resource(resource).Namespace(m.e.Namespace).List(m.t.Context(), metav1.ListOptions{})
		if err == nil {
			hulls = list.Items
		}
		return err
	})
	return hulls
}

// recorded returns what berth says the instance has, by "Kind/name".
func (m *appModel) recorded() map[string]bool {
	refs := map[string]bool{}
	if !m.e.Exists("secret/berth.shop") {
		return refs
	}
	var inventory struct {
		Objects []rig.Object `json:"objects"`
	}
	m.e.Berth("inspect", "resources", "shop", "-o", "json").Exits(0).Decode(&inventory)
	for _, obj := range inventory.Objects {
		refs[obj.Kind+"/"+obj.Name] = true
	}
	return refs
}
