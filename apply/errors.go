package apply

import (
	"errors"
	"fmt"

	"k8s.io/apimachinery/pkg/runtime/schema"

	"berth.dev/berth/internal/cluster"
	"berth.dev/berth/internal/nearest"
	"berth.dev/berth/object"
)

// ErrTimeout is in the error of a job whose time ran out before it could get
// to the gate. Time that runs out at the gate gives a pending result instead.
var ErrTimeout = errors.New("time ran out")

// errHalted ends the writes that are queued when an object fails.
var errHalted = errors.New("stopped after a failure")

// NotFoundError says that there is no such instance.
type NotFoundError struct {
	Instance, Namespace string
	// Others are the instances that the namespace does have.
	Others []string
}

func (e *NotFoundError) Error() string {
	hint := nearest.Hint(e.Instance, e.Others)
	if hint == "" {
		hint = `; "berth list -A" shows what is deployed`
	}
	return fmt.Sprintf("there is no instance %q in namespace %q%s", e.Instance, e.Namespace, hint)
}

// refuse returns an error about an object, at the place it was written.
func refuse(obj object.Object, format string, args ...any) error {
	return &object.InputError{
		Origin: obj.Origin,
		Err:    fmt.Errorf("%s: %w", object.RefOf(obj.Unstructured), fmt.Errorf(format, args...)),
	}
}

func notServed(catalog *cluster.Catalog, kind schema.GroupVersionKind) error {
	if catalog.Broken(kind.Group) {
		return fmt.Errorf("the API group %s does not answer, so the cluster cannot serve %s; see \"kubectl get apiservices\"", kind.Group, kind.Kind)
	}
	return fmt.Errorf("the cluster does not serve %s in %s", kind.Kind, kind.GroupVersion())
}
