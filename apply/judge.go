package apply

import "berth.dev/berth/object"

// Judge gives the gate's answer for objects as they are, in order, with no
// cluster. The result is never nil.
func Judge(objects []object.Object, rules []object.HealthRules, opts Options) (*Result, error) {
	opts.OnEvent = nil
	j := (&session{opts: opts}).newJob(OpHealth, "", "")
	j.shareSecrets(object.Instance{Objects: objects})
	if err := j.useRules(rules); err != nil {
		return j.newResult(nil, err), err
	}
	items := make([]*item, len(objects))
	for i, obj := range objects {
		items[i] = &item{ref: object.RefOf(obj.Unstructured)}
		items[i].resource.GroupVersionKind, items[i].desired = obj.GroupVersionKind(), obj
		items[i].status.Verdict = j.judge.Judge(obj.Unstructured)
	}
	return j.newResult(items, nil), nil
}
