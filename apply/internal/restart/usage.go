// Package restart knows which values of ConfigMaps and Secrets a running pod has
// read for good, so that only a restart shows it a change.
package restart

import (
	"crypto/sha256"
	"encoding/json"
	"maps"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"berth.dev/berth/apply/internal/kinds"
	"berth.dev/berth/internal/fieldset"
	"berth.dev/berth/object"
)

// Annotation is set in a pod template to roll its pods. Its value is a time, which
// says nothing about any Secret.
const Annotation = "berth.dev/restarted-at"

// Usage is how a workload's pods read one ConfigMap or Secret.
type Usage struct {
	// Keys are read once, when a container starts. AllKeys says that all are.
	Keys    []string
	AllKeys bool
	// Required are the keys without which a container cannot start.
	Required []string
	// Optional says that the pods can start without the object.
	Optional bool
}

// UsageOf returns how the pods of a workload use a ConfigMap or Secret, which may be immutable.
func UsageOf(workload *unstructured.Unstructured, source object.Ref, immutable bool) Usage {
	usage := Usage{Optional: true}
	for _, reference := range object.References(workload) {
		if reference.Ref == source && !reference.Optional {
			if usage.Optional = false; reference.Key != "" {
				usage.Required = append(usage.Required, reference.Key)
			}
		}
	}
	var spec corev1.PodSpec
	content, _ := object.PodSpec(workload)
	// What is malformed is for the dry run to explain.
	_ = runtime.DefaultUnstructuredConverter.FromUnstructured(content, &spec)
	for _, container := range slices.Concat(spec.InitContainers, spec.Containers) {
		usage.addEnvironment(container, source)
		for _, mount := range container.VolumeMounts {
			if i := slices.IndexFunc(spec.Volumes, func(v corev1.Volume) bool { return v.Name == mount.Name }); i >= 0 {
				// The kubelet does not watch an immutable object, and so updates no volume of it.
				seesUpdates := !immutable && staysMounted(spec, mount.Name)
				usage.addMount(mount, projectionsOf(spec.Volumes[i], source), seesUpdates)
			}
		}
	}
	return usage
}

func (u *Usage) addEnvironment(container corev1.Container, source object.Ref) {
	isSecret := source.GroupKind() == kinds.Secret
	for _, from := range container.EnvFrom {
		u.AllKeys = u.AllKeys || isSecret && from.SecretRef != nil && from.SecretRef.Name == source.Name ||
			!isSecret && from.ConfigMapRef != nil && from.ConfigMapRef.Name == source.Name
	}
	for _, env := range container.Env {
		switch from := env.ValueFrom; {
		case from == nil:
		case isSecret && from.SecretKeyRef != nil && from.SecretKeyRef.Name == source.Name:
			u.Keys = append(u.Keys, from.SecretKeyRef.Key)
		case !isSecret && from.ConfigMapKeyRef != nil && from.ConfigMapKeyRef.Name == source.Name:
			u.Keys = append(u.Keys, from.ConfigMapKeyRef.Key)
		}
	}
}

// staysMounted reports whether a container that keeps running mounts the whole volume.
// An init container has exited by the time of an update, unless it is a sidecar.
func staysMounted(spec corev1.PodSpec, volume string) bool {
	mounts := func(container corev1.Container) bool {
		return slices.ContainsFunc(container.VolumeMounts, func(m corev1.VolumeMount) bool { return m.Name == volume && isWhole(m) })
	}
	return slices.ContainsFunc(spec.Containers, mounts) || slices.ContainsFunc(spec.InitContainers, func(c corev1.Container) bool {
		return c.RestartPolicy != nil && *c.RestartPolicy == corev1.ContainerRestartPolicyAlways && mounts(c)
	})
}

func isWhole(mount corev1.VolumeMount) bool { return mount.SubPath == "" && mount.SubPathExpr == "" }

// addMount notes the files that are read once: those of a subPath, which the kubelet
// never updates, and those of a whole volume whose updates the pod does not see.
func (u *Usage) addMount(mount corev1.VolumeMount, projections [][]corev1.KeyToPath, seesUpdates bool) {
	for _, items := range projections {
		switch {
		case isWhole(mount) && seesUpdates:
		case mount.SubPath == "" && len(items) == 0:
			u.AllKeys = true
		case len(items) == 0:
			if u.Keys = append(u.Keys, mount.SubPath); !u.Optional {
				u.Required = append(u.Required, mount.SubPath)
			}
		default:
			for _, item := range items {
				if mount.SubPath == "" || item.Path == mount.SubPath || strings.HasPrefix(item.Path, mount.SubPath+"/") {
					u.Keys = append(u.Keys, item.Key)
				}
			}
		}
	}
}

// projectionsOf returns the items of each place where a volume holds the source. No items means every key.
func projectionsOf(volume corev1.Volume, source object.Ref) (projections [][]corev1.KeyToPath) {
	add := func(kind schema.GroupKind, name string, items []corev1.KeyToPath) {
		if kind == source.GroupKind() && name == source.Name {
			projections = append(projections, items)
		}
	}
	switch {
	case volume.ConfigMap != nil:
		add(kinds.ConfigMap, volume.ConfigMap.Name, volume.ConfigMap.Items)
	case volume.Secret != nil:
		add(kinds.Secret, volume.Secret.SecretName, volume.Secret.Items)
	case volume.Projected != nil:
		for _, one := range volume.Projected.Sources {
			if one.ConfigMap != nil {
				add(kinds.ConfigMap, one.ConfigMap.Name, one.ConfigMap.Items)
			} else if one.Secret != nil {
				add(kinds.Secret, one.Secret.Name, one.Secret.Items)
			}
		}
	}
	return projections
}

// Values are the keys of a ConfigMap or Secret, with their values as the object has them.
type Values map[string]string

// ValuesOf returns the values of an object, which may be nil.
func ValuesOf(obj *unstructured.Unstructured) Values {
	values := Values{}
	if obj != nil {
		for _, field := range []string{"data", "binaryData"} {
			data, _, _ := unstructured.NestedStringMap(obj.Object, field)
			maps.Copy(values, data)
		}
	}
	return values
}

// Hash sums up the values that the pods read once.
func (u Usage) Hash(values Values) string {
	used := maps.Clone(values)
	maps.DeleteFunc(used, func(key, _ string) bool { return !u.AllKeys && !slices.Contains(u.Keys, key) })
	return hash(used)
}

// TemplateHash tells whether a workload's pods have been rolled since.
func TemplateHash(workload *unstructured.Unstructured) string {
	template, _ := fieldset.Path{"spec", "template"}.Get(workload.Object)
	return hash(template)
}

// IsMidRollout reports whether pods of an earlier template still run.
func IsMidRollout(workload *unstructured.Unstructured) bool {
	count := func(field string) int64 {
		n, _, _ := unstructured.NestedInt64(workload.Object, "status", field)
		return n
	}
	return count("updatedReplicas") < count("replicas") || count("updatedNumberScheduled") < count("currentNumberScheduled")
}

func hash[T any](value T) string {
	sum := sha256.New()
	// It came from JSON, so it encodes.
	_ = json.NewEncoder(sum).Encode(value)
	return fieldset.Short(sum)
}
