package redact

import (
	"slices"

	"berth.dev/berth/object"
)

// AddInstance marks as secret all that is secret in an instance. Suspects are
// values under a name that looks secret. One that names an object, as in
// tlsSecret: "shop-tls", is not hidden: reports have to name that object.
func (r *Redactor) AddInstance(instance object.Instance, suspects ...string) {
	r.Add(instance.Secrets...)
	for _, obj := range instance.Objects {
		r.AddSecret(obj.Unstructured)
	}
	if len(suspects) == 0 {
		return
	}
	names := map[string]bool{instance.Name: true, instance.Namespace: true}
	for _, obj := range instance.Objects {
		names[obj.GetName()] = true
		for _, reference := range object.References(obj.Unstructured) {
			names[reference.Name] = true
		}
	}
	r.Add(slices.DeleteFunc(slices.Clone(suspects), func(value string) bool { return names[value] })...)
}
