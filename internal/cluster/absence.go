package cluster

import (
	"errors"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
)

// isAbsent reports whether the server has looked for an object and not found it.
// It then names the object, which it does not for a path that it does not serve.
func isAbsent(err error) bool {
	var status apierrors.APIStatus
	return apierrors.IsNotFound(err) && !apierrors.IsUnexpectedServerError(err) &&
		errors.As(err, &status) && status.Status().Details != nil && status.Status().Details.Name != ""
}

// IsUnserved reports whether err is a 404 for the path of a request, as after a
// CRD has stopped serving a version. It does not say whether the object exists.
func IsUnserved(err error) bool { return apierrors.IsNotFound(err) && !isAbsent(err) }
