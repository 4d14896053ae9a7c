package plan

import (
	"fmt"
	"reflect"
	"slices"
	"strings"

	ssautils "github.com/fluxcd/pkg/ssa/utils"
	apiresource "k8s.io/apimachinery/pkg/api/resource"

	"berth.dev/berth/apply/internal/kinds"
	"berth.dev/berth/apply/internal/ownership"
	"berth.dev/berth/apply/internal/snapshot"
	"berth.dev/berth/apply/result"
	"berth.dev/berth/internal/fieldset"
	"berth.dev/berth/internal/lists"
)

// edit returns the step with a field of its body set, or removed if value is nil.
func (s Step) edit(path fieldset.Path, value any) Step {
	if s.Body == s.Object.Unstructured {
		s.Body = s.Body.DeepCopy()
	}
	path.Set(s.Body.Object, value)
	return s
}

func (s Step) warn(format string, args ...any) Step {
	s.Warnings = append(slices.Clip(s.Warnings), fmt.Sprintf(format, args...))
	return s
}

// withBody makes the body to send from the desired object and the live one.
func (p *Plan) withBody(s Step, v *snapshot.View) (Step, error) {
	s.Body, s.HandOver, s.Warnings = s.Object.Unstructured, nil, nil
	if _, has := caBundlePath.Get(s.Body.Object); has && s.Object.Kind() == kinds.CRD {
		// Charts hold a placeholder for an injector to replace, which Kubernetes 1.31 refuses:
		// https://github.com/fluxcd/flux2/issues/4979
		s.Body = s.Body.DeepCopy()
		ssautils.RemoveCABundleFromCRD(s.Body)
	}
	if s = s.withoutEmptyAnnotations(); s.Live == nil {
		return s, nil
	}
	s = p.leaveIgnored(s).keepGeneratedPullSecrets().resetServiceAccount()
	if p.RollbackTo != 0 && s.Object.Kind() == kinds.PVC {
		s = s.keepPVCSize()
	} else if p.RollbackTo != 0 {
		s = s.keepTemplateSizes()
	}
	return p.leaveReplicas(s, v)
}

// withoutEmptyAnnotations keeps berth from owning an empty map. It would lose that to
// the first annotation of a controller or a restart, which would look like drift.
func (s Step) withoutEmptyAnnotations() Step {
	for _, path := range []fieldset.Path{{"metadata", "annotations"}, {"spec", "template", "metadata", "annotations"}} {
		value, has := path.Get(s.Body.Object)
		if annotations, isMap := value.(map[string]any); has && (value == nil || isMap && len(annotations) == 0) && (len(path) == 2 || s.Ref().Group == "apps") {
			s = s.edit(path, nil)
		}
	}
	return s
}

var caBundlePath = fieldset.Path{"spec", "conversion", "webhook", "clientConfig", "caBundle"}

// leaveIgnored keeps the ignored fields as they are live. In a list item that is
// new, they start as the input has them.
func (p *Plan) leaveIgnored(s Step) Step {
	for _, path := range s.Object.Policy.Ignored {
		livePath, found := path.Counterpart(s.Object.Object.Object, s.Live.Object)
		if !found {
			continue
		}
		value := fieldset.Keep(s.Live, ownership.FieldManager, livePath)
		if s.Action == result.Recreated {
			value, _ = livePath.Get(s.Live.Object)
		}
		s = s.edit(path, value)
		// What makes it this object of this instance is never left to others.
		s.Body.SetGroupVersionKind(s.Object.Resource.GroupVersionKind)
		s.Body.SetNamespace(s.Ref().Namespace)
		s.Body.SetName(s.Ref().Name)
		s.Body.SetLabels(p.Desired.Owner.Labels(s.Body.GetLabels()))
	}
	return s
}

const pullSecretsField = "imagePullSecrets"

// keepGeneratedPullSecrets keeps the entries that OpenShift adds to every
// ServiceAccount. The list is atomic, so it can only be applied with them.
func (s Step) keepGeneratedPullSecrets() Step {
	wanted, sets := s.Body.Object[pullSecretsField].([]any)
	live, _ := s.Live.Object[pullSecretsField].([]any)
	generated := lists.Filter(live, func(entry any) bool {
		name, _ := fieldset.Path{"name"}.Get(entry)
		return strings.Contains(fmt.Sprint(name), "-dockercfg-") && !slices.ContainsFunc(wanted, func(own any) bool { return reflect.DeepEqual(own, entry) })
	})
	if s.sharesPullSecrets = sets && s.Object.Kind() == kinds.ServiceAccount && len(generated) > 0; !s.sharesPullSecrets {
		return s
	}
	return s.edit(fieldset.Path{pullSecretsField}, slices.Concat(wanted, generated))
}

var storagePath = fieldset.Path{"spec", "resources", "requests", "storage"}

func (s Step) keepPVCSize() Step {
	wanted, _ := storagePath.Get(s.Body.Object)
	then, thenErr := apiresource.ParseQuantity(fmt.Sprint(wanted))
	now, nowErr := apiresource.ParseQuantity(fieldset.Text(s.Live, storagePath...))
	if thenErr != nil || nowErr != nil || now.Cmp(then) <= 0 {
		return s
	}
	return s.edit(storagePath, now.String()).warn("it stays at %s, since a PVC cannot shrink", now.String())
}
