// Package apierr tells the API server's errors apart. Kubernetes gives most of
// them no code of their own, so these functions go by its wording. The end-to-end
// tests hold each to a real server.
package apierr

import (
	"errors"
	"regexp"
	"slices"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"berth.dev/berth/internal/discovery"
)

// Contains reports whether an error's text has one of the phrases.
func Contains(err error, phrases ...string) bool {
	return err != nil && containsAny(err.Error(), phrases...)
}

func containsAny(text string, phrases ...string) bool {
	return slices.ContainsFunc(phrases, func(phrase string) bool { return strings.Contains(text, phrase) })
}

func details(err error) metav1.StatusDetails {
	var apiStatus apierrors.APIStatus
	if errors.As(err, &apiStatus) && apiStatus.Status().Details != nil {
		return *apiStatus.Status().Details
	}
	return metav1.StatusDetails{}
}

// UnreachableError is a request that got no answer from the server.
type UnreachableError struct{ Err error }

func (e *UnreachableError) Error() string { return e.Err.Error() }
func (e *UnreachableError) Unwrap() error { return e.Err }

// IsOutage reports whether err says nothing about the request that met it.
func IsOutage(err error) bool {
	return errors.As(err, new(*UnreachableError)) || apierrors.IsUnauthorized(err) ||
		apierrors.IsServiceUnavailable(err) || apierrors.IsTooManyRequests(err)
}

// IsAbsent reports whether the server has looked for an object and not found it.
// It then names the object, which it does not for a path that it does not serve.
func IsAbsent(err error) bool {
	return apierrors.IsNotFound(err) && !apierrors.IsUnexpectedServerError(err) && details(err).Name != ""
}

// IsUnserved reports whether err is a 404 for the path of a request, as after a
// CRD has stopped serving a version. It does not say whether the object exists.
func IsUnserved(err error) bool { return apierrors.IsNotFound(err) && !IsAbsent(err) }

// IsAccessDenial reports whether RBAC or another authorizer said no, as opposed to admission.
func IsAccessDenial(err error) bool {
	return apierrors.IsForbidden(err) && Contains(err, `" cannot `) && Contains(err, ` resource "`)
}

// IsWebhookDown reports whether the server could not call a webhook.
func IsWebhookDown(err error) bool {
	return apierrors.IsInternalError(err) && Contains(err, "failed calling webhook", "conversion webhook for")
}

// IsAdmissionDenial reports whether a webhook, a policy or a quota said no.
func IsAdmissionDenial(err error) bool {
	return Contains(err, "denied the request", "ValidatingAdmissionPolicy") || apierrors.IsForbidden(err) && !IsAccessDenial(err)
}

// IsSchemaViolation reports whether an applied object does not fit its kind's schema.
func IsSchemaViolation(err error) bool { return Contains(err, "failed to create typed patch object") }

// IsMalformed reports whether the object is wrong in itself, wherever it goes.
func IsMalformed(err error) bool {
	return !IsAdmissionDenial(err) && (apierrors.IsInvalid(err) || apierrors.IsBadRequest(err) || IsSchemaViolation(err))
}

// IsMissingNamespace reports whether the object's namespace does not exist.
func IsMissingNamespace(err error) bool {
	return apierrors.IsNotFound(err) && details(err).Kind == "namespaces"
}

// IsAllocated reports whether a node port or an address belongs to another object.
func IsAllocated(err error) bool {
	return apierrors.IsInvalid(err) && Contains(err, "already allocated")
}

var quotaPattern = regexp.MustCompile(`exceeded quota: [^,]+, requested: (\S+), used: (\S+), limited: (\S+)$`)

// IsQuotaExceeded reports whether a ResourceQuota said no.
func IsQuotaExceeded(err error) bool { return Contains(err, "exceeded quota") }

// IsCountQuotaFull reports whether a quota refused an object only because there
// are exactly as many of its kind as it allows.
func IsCountQuotaFull(resource discovery.Resource, err error) bool {
	if !apierrors.IsForbidden(err) {
		return false
	}
	match := quotaPattern.FindStringSubmatch(err.Error())
	if match == nil || match[2] != match[3] {
		return false
	}
	counts := []string{resource.Plural + "=1", "count/" + strings.TrimSuffix(resource.CRDName(), ".") + "=1"}
	return !slices.ContainsFunc(strings.Split(match[1], ","), func(requested string) bool { return !slices.Contains(counts, requested) })
}

// ImmutableFields returns the fields that err says cannot be changed.
func ImmutableFields(err error) []string {
	if !apierrors.IsInvalid(err) || IsAdmissionDenial(err) {
		return nil
	}
	var fields []string
	for _, cause := range details(err).Causes {
		// The wording comes last, after the value, which is the user's own text.
		wording := cause.Message[max(0, strings.LastIndex(cause.Message, `": `), strings.LastIndex(cause.Message, "}: ")):]
		if cause.Type == metav1.CauseTypeForbidden {
			wording = cause.Message
		} else if cause.Type != metav1.CauseTypeFieldValueInvalid {
			continue
		}
		if containsAny(wording, "immutable", "may not change", "cannot change", "can not be changed", "may not be changed", "updates to ", "may not add or remove", "self == oldSelf") {
			fields = append(fields, cause.Field)
		}
	}
	return slices.Compact(fields)
}

// Conflict is a field that another manager has set to another value.
type Conflict struct{ Field, Manager string }

var managerPattern = regexp.MustCompile(`conflict with "([^"]*)"`)

// Conflicts returns the conflicts for which the server refused an apply.
func Conflicts(err error) []Conflict {
	var conflicts []Conflict
	for _, cause := range details(err).Causes {
		if match := managerPattern.FindStringSubmatch(cause.Message); cause.Type == metav1.CauseTypeFieldManagerConflict && match != nil {
			conflicts = append(conflicts, Conflict{Field: cause.Field, Manager: match[1]})
		}
	}
	return conflicts
}
