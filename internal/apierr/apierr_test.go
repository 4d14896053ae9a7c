package apierr

import (
	"errors"
	"slices"
	"testing"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/validation/field"

	"berth.dev/berth/internal/discovery"
)

func TestOnlyTheServersWordingMakesAFieldImmutable(t *testing.T) {
	path := field.NewPath("spec", "a")
	for _, tt := range []struct {
		cause     *field.Error
		immutable bool
	}{
		{field.Invalid(path, "x", "field is immutable"), true},
		{field.Invalid(path, map[string]string{"k": "v"}, "field is immutable"), true},
		{field.Invalid(path, []string{"None"}, "may not change once set"), true},
		{field.Invalid(path, "string", "failed rule: self == oldSelf"), true},
		{field.Forbidden(path, "updates to statefulset spec for fields other than 'replicas' are forbidden"), true},
		{field.Required(path, ""), false},
		{field.Invalid(path, "is immutable", "must be a DNS label"), false},
		{field.Invalid(path, map[string]string{"immutable": "v"}, "must match the selector"), false},
		{field.NotSupported(path, "x", []string{"mutable", "immutable"}), false},
		{field.Duplicate(path, "immutable"), false},
		{field.NotFound(path, "immutable"), false},
	} {
		fields := ImmutableFields(apierrors.NewInvalid(schema.GroupKind{Group: "batch", Kind: "Job"}, "a", field.ErrorList{tt.cause}))
		if slices.Equal(fields, []string{"spec.a"}) != tt.immutable {
			t.Errorf("%v: immutable fields are %q", tt.cause, fields)
		}
	}
}

func TestWebhookErrorNamesWebhookAndServiceOnce(t *testing.T) {
	err := apierrors.NewInternalError(errors.New(`failed calling webhook "a.example.com": failed to call webhook: Post "https://hook.tools.svc:443/check?timeout=10s": no endpoints`))
	const want = "webhook a.example.com did not answer: no endpoints; check the pods behind Service hook in namespace tools"
	if got := (&WebhookError{err}); got.Error() != want || !errors.Is(got, err) {
		t.Errorf("got %q", got)
	}
}

func TestQuotaLacksOnlyThePlaceOfTheOldObject(t *testing.T) {
	pods := discovery.Resource{GroupVersionKind: schema.GroupVersionKind{Version: "v1", Kind: "Pod"}, Plural: "pods"}
	for figures, want := range map[string]bool{
		"requested: pods=1, used: pods=3, limited: pods=3":                                        true,
		"requested: count/pods=1,pods=1, used: count/pods=3,pods=3, limited: count/pods=3,pods=3": true,
		"requested: pods=1, used: pods=4, limited: pods=3":                                        false,
		"requested: cpu=1, used: cpu=3, limited: cpu=3":                                           false,
		"requested: cpu=1,pods=1, used: cpu=3,pods=3, limited: cpu=3,pods=3":                      false,
	} {
		err := apierrors.NewForbidden(schema.GroupResource{Resource: "pods"}, "a", errors.New("exceeded quota: q, "+figures))
		if got := IsCountQuotaFull(pods, err); got != want {
			t.Errorf("%s: got %t", figures, got)
		}
	}
}
