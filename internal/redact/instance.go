package redact

import "berth.dev/berth/object"

// AddInstance marks as secret all that is secret in an instance.
func (r *Redactor) AddInstance(instance object.Instance) {
	r.Add(instance.Secrets...)
	for _, obj := range instance.Objects {
		r.AddSecret(obj.Unstructured)
	}
}
