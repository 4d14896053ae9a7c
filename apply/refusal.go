package apply

import (
	"context"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"berth.dev/berth/internal/cluster"
	"berth.dev/berth/internal/lint"
)

// Kubernetes gives most refusals no code of their own, so these functions go
// by its wording. The end-to-end tests hold each to a real server.

func says(err error, phrases ...string) bool {
	return err != nil && slices.ContainsFunc(phrases, func(phrase string) bool { return strings.Contains(err.Error(), phrase) })
}

func causesOf(err error) []metav1.StatusCause {
	var status apierrors.APIStatus
	if errors.As(err, &status) && status.Status().Details != nil {
		return status.Status().Details.Causes
	}
	return nil
}

// isOutage reports whether err says nothing about the request that met it.
func isOutage(err error) bool {
	return errors.As(err, new(*cluster.UnreachableError)) || apierrors.IsUnauthorized(err) ||
		apierrors.IsServiceUnavailable(err) || apierrors.IsTooManyRequests(err)
}

// isAccessDenial reports whether authorization, not admission, said no.
func isAccessDenial(err error) bool {
	return apierrors.IsForbidden(err) && says(err, `" cannot `) && says(err, ` resource "`)
}

func isWebhookDown(err error) bool {
	return apierrors.IsInternalError(err) && says(err, "failed calling webhook", "conversion webhook for")
}

func isAdmissionDenial(err error) bool {
	return says(err, "denied the request", "ValidatingAdmissionPolicy") || apierrors.IsForbidden(err) && !isAccessDenial(err)
}

// isMalformed reports whether the object is wrong in itself, wherever it goes.
func isMalformed(err error) bool {
	return !isAdmissionDenial(err) && (apierrors.IsInvalid(err) || apierrors.IsBadRequest(err) || says(err, "failed to create typed patch object"))
}

// isMissingNamespace reports whether the object's namespace does not exist.
func isMissingNamespace(err error) bool {
	var status apierrors.APIStatus
	return apierrors.IsNotFound(err) && errors.As(err, &status) && status.Status().Details != nil && status.Status().Details.Kind == "namespaces"
}

// isTaken reports whether a node port or an address belongs to another object.
func isTaken(err error) bool { return apierrors.IsInvalid(err) && says(err, "already allocated") }

var namesQuota = regexp.MustCompile(`exceeded quota: [^,]+, requested: (\S+), used: (\S+), limited: (\S+)$`)

// lacksOnePlace reports whether a quota refused an object only because there are
// exactly as many of its kind as it allows.
func lacksOnePlace(resource cluster.Resource, err error) bool {
	if !apierrors.IsForbidden(err) {
		return false
	}
	match := namesQuota.FindStringSubmatch(err.Error())
	if match == nil || match[2] != match[3] {
		return false
	}
	counts := []string{resource.Plural + "=1", "count/" + strings.TrimSuffix(resource.Plural+"."+resource.Group, ".") + "=1"}
	return !slices.ContainsFunc(strings.Split(match[1], ","), func(requested string) bool { return !slices.Contains(counts, requested) })
}

// immutableFields returns the fields that err says cannot be changed.
func immutableFields(err error) []string {
	if !apierrors.IsInvalid(err) || isAdmissionDenial(err) {
		return nil
	}
	var fields []string
	for _, cause := range causesOf(err) {
		// The wording comes last, after the value, which is the user's own text.
		wording := cause.Message[max(0, strings.LastIndex(cause.Message, `": `), strings.LastIndex(cause.Message, "}: ")):]
		if cause.Type == metav1.CauseTypeForbidden {
			wording = cause.Message
		} else if cause.Type != metav1.CauseTypeFieldValueInvalid {
			continue
		}
		if says(errors.New(wording), "immutable", "may not change", "cannot change", "can not be changed", "may not be changed", "updates to ", "may not add or remove", "self == oldSelf") {
			fields = append(fields, cause.Field)
		}
	}
	return slices.Compact(fields)
}

var namesWebhook = regexp.MustCompile(`failed calling webhook "([^"]+)"`)

func webhookIn(err error) string {
	if match := namesWebhook.FindStringSubmatch(err.Error()); match != nil {
		return "webhook " + match[1]
	}
	return "a conversion webhook"
}

// webhookError shortens the server's account of a call that failed.
type webhookError struct{ error }

func (e *webhookError) Unwrap() error { return e.error }

var callsService = regexp.MustCompile(`Post "https://([^."/]+)\.([^."/]+)\.svc[:/][^"]*": (.*)`)

func (e *webhookError) Error() string {
	text := e.error.Error()
	if call := callsService.FindStringSubmatch(text); call != nil {
		text = fmt.Sprintf("%s; check the pods behind Service %s in namespace %s", call[3], call[1], call[2])
	} else if _, cause, found := strings.Cut(text, "failed to call webhook: "); found {
		text = cause
	}
	return webhookIn(e.error) + " did not answer: " + text
}

// explain turns the server's refusal of an item into an error for its author.
func (d *deploy) explain(ctx context.Context, it *item, err error) error {
	switch {
	case err == nil, errors.As(err, new(*ownError)):
		return err
	case isWebhookDown(err):
		return refuse(it.desired, "%w", &webhookError{err})
	case ctx.Err() != nil, isOutage(err):
		return err
	case isMissingNamespace(err):
		return refuse(it.desired, "the namespace %q does not exist and is not in the input; add a Namespace object or create it", it.ref.Namespace)
	case isTaken(err) && len(d.staleOfKind(it)) > 0:
		return refuse(it.desired, "%w; %s has left the input and may be in its way: pass --prune-first to delete that first", err, d.inTheWay(it, err).ref)
	}
	var crd *unstructured.Unstructured
	if definition := d.graph.definitions[it.ref.GroupKind()]; definition != nil {
		crd = definition.desired.Unstructured
	}
	return lint.ExplainRefusal(it.desired, err, crd)
}

// ownError is a refusal of berth's own, which needs no explaining.
type ownError struct{ error }

func (e *ownError) Unwrap() error { return e.error }

func (it *item) decline(format string, args ...any) error {
	return &ownError{refuse(it.desired, format, args...)}
}

func (d *deploy) staleOfKind(it *item) []*item {
	return filter(d.stale, func(stale *item) bool { return stale.live != nil && stale.ref.GroupKind() == it.ref.GroupKind() })
}

// inTheWay returns the stale object that holds what the item was refused.
func (d *deploy) inTheWay(it *item, err error) *item {
	candidates := d.staleOfKind(it)
	for _, stale := range candidates {
		for _, held := range allocationsOf(stale.live) {
			if says(err, " "+held+":", `"`+held+`"`) {
				return stale
			}
		}
	}
	return candidates[0]
}
