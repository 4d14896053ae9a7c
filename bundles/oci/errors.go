package oci

import (
	"errors"

	"github.com/google/go-containerregistry/pkg/name"

	"berth.dev/berth/bundles/internal/registry"
)

// Errors that a caller may want to add advice to.
var (
	ErrNotAModule       = errors.New("not a module")
	ErrPublished        = errors.New("already published with other content")
	ErrSymlink          = errors.New("a symbolic link")
	ErrCredentialsInURL = errors.New("a module's URL cannot hold credentials")
	ErrPlainHTTP        = errPlainHTTP
	ErrChart            = errors.New("this is a Helm chart")
	ErrNotATag          = errors.New("is not a tag")
)

var errPlainHTTP = registry.ErrPlainHTTP

var errTagInURL error = notATagError("a module's URL cannot hold a tag or digest: give the version or digest on its own")

// notATagError is a way to name a version that only charts allow.
type notATagError string

func (e notATagError) Error() string { return string(e) }

func (notATagError) Is(target error) bool { return target == ErrNotATag }

// RegistryError is a failure to pull from, push to or list a repository.
type RegistryError struct {
	// Registry is the host, and URL is oci://HOST/REPOSITORY.
	Registry, URL string
	// StatusCode is the registry's HTTP status, or 0 if it gave no error status.
	StatusCode int
	Err        error
}

func (e *RegistryError) Error() string { return e.Err.Error() }

func (e *RegistryError) Unwrap() error { return e.Err }

func registryError(err error, repo name.Repository) error {
	return &RegistryError{Registry: repo.RegistryStr(), URL: Scheme + repo.String(), StatusCode: registry.StatusOf(err), Err: err}
}
