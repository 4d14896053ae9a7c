package main

import (
	"crypto/tls"
	"errors"
	"fmt"
	"net/http"

	"berth.dev/berth/bundles/bundle"
	"berth.dev/berth/bundles/manifest"
	"berth.dev/berth/bundles/module"
	"berth.dev/berth/bundles/oci"
	"berth.dev/berth/bundles/render"
	"berth.dev/berth/internal/lint/errlist"
	"berth.dev/berth/object"
)

// sourceAdvice names the flag or command that helps with an error of a source.
// The libraries know of neither.
var sourceAdvice = []struct {
	err    error
	advice string
}{
	{manifest.ErrNoObjects, "to remove an instance, use berth delete"},
	{manifest.ErrKustomization, "give its directory with -k"},
	{manifest.ErrHelmChart, "give it after the instance's name, without -f"},
	{module.ErrValueRequired, "set it in a values file or with --set"},
	{module.ErrNoKubernetesSchemas, "run 'berth mod vendor k8s' in its directory"},
	{module.ErrNoCRDSchemas, "run 'berth mod vendor crd -f FILE' in its directory, with the file of the CRD"},
	{oci.ErrNotAModule, "give a module's directory, or start one with 'berth mod init'"},
	{oci.ErrChart, "deploy it with berth apply, or in a bundle under chart"},
	{oci.ErrPublished, "push a new version, or pass --overwrite"},
	{oci.ErrSymlink, "pass --resolve-symlinks to push what it points at, or list it in timoni.ignore"},
	{oci.ErrCredentialsInURL, "use --creds or 'berth registry login'"},
	{oci.ErrPlainHTTP, "pass --registry-insecure to allow it"},
	{bundle.ErrUnset, "export it and pass --runtime-from-env, or query it in a --runtime file"},
	{bundle.ErrWrongFile, "give a bundle file with -f, and a runtime file with --runtime"},
	{bundle.ErrNoClusters, "pass a --runtime file that declares them"},
	{bundle.ErrImport, "name that directory with --workdir"},
	{render.ErrFileName, "rename the object, or leave out --output-dir"},
}

// withSourceAdvice adds advice to each of the errors joined in err.
func withSourceAdvice(err error) error {
	errs, advised := errlist.Split(err), false
	for i, one := range errs {
		advice := adviceFor(one)
		if advice == "" {
			continue
		}
		errs[i], advised = fmt.Errorf("%w; %s", one, advice), true
		if located, ok := one.(*object.InputError); ok { //nolint:errorlint // a wrapped error keeps its wrapper's text
			errs[i] = &object.InputError{Origin: located.Origin, Err: fmt.Errorf("%w; %s", located.Err, advice)}
		}
	}
	if !advised {
		return err
	}
	return errors.Join(errs...)
}

func adviceFor(err error) string {
	for _, known := range sourceAdvice {
		if errors.Is(err, known.err) {
			return known.advice
		}
	}
	failed, ok := errors.AsType[*oci.RegistryError](err)
	switch {
	case !ok:
	case failed.StatusCode == http.StatusUnauthorized || failed.StatusCode == http.StatusForbidden:
		return fmt.Sprintf("check the URL, then log in with 'berth registry login %s' or pass --creds", failed.Registry)
	case failed.StatusCode == http.StatusNotFound:
		return fmt.Sprintf("check the URL, and see the versions with 'berth mod list %s'", failed.URL)
	case errors.As(failed, new(*tls.CertificateVerificationError)):
		return "trust the registry's certificate authority, or pass --registry-insecure"
	}
	return ""
}
