package kustomize

import (
	"bytes"
	"context"
	"errors"
	"path/filepath"
	"slices"

	"sigs.k8s.io/kustomize/api/konfig"
	"sigs.k8s.io/kustomize/kyaml/filesys"

	"berth.dev/berth/bundles/internal/secrets"
	"berth.dev/berth/bundles/internal/sops"
	"berth.dev/berth/bundles/manifest"
	"berth.dev/berth/internal/userfile"
	"berth.dev/berth/object"
)

// A role is what a kustomization uses a file for. A file with two roles is
// checked for the later one.
type role int

const (
	// roleConfig is any other YAML: a kustomization, replacements, a plugin's configuration.
	roleConfig role = iota
	roleConfigMapFile
	roleSecretFile
	roleConfigMapEnv
	roleSecretEnv
	rolePatch
	roleResource
)

// disk is the file system that kustomize reads. Every file that passes through
// it gets the decoding, limits and errors of any other manifest, and the secret
// values in it are noted.
type disk struct {
	filesys.FileSystem

	ctx     context.Context //nolint:containedctx // the methods of a FileSystem take none
	decoder manifest.Decoder
	secrets secrets.Known
	// decrypted are the values that sops decrypted.
	decrypted []string
	// roots are the directories of the kustomizations that have been read.
	roots []string
	// roles is keyed by real path or URL.
	roles map[string]role
	// texts holds the files that have been checked: a base that several overlays
	// share is read once for each.
	texts map[string][]byte
	// inline holds the YAML that is written inside other YAML. kustomize tries it
	// as a path if it is malformed, and then quotes it.
	inline  []string
	sources sources
	errs    []error
}

func newDisk(ctx context.Context) *disk {
	return &disk{
		FileSystem: filesys.MakeFsOnDisk(),
		ctx:        ctx,
		secrets:    secrets.Of(),
		roles:      map[string]role{},
		texts:      map[string][]byte{},
		sources:    sources{},
	}
}

// ReadFile implements [filesys.FileSystem]. A file with errors reads as empty,
// so that kustomize goes on to the others.
func (d *disk) ReadFile(path string) ([]byte, error) {
	if slices.ContainsFunc(d.errs, isOverLimit) {
		return nil, manifest.ErrLimit
	}
	data, err := d.decoder.Read(d.ctx, path)
	if isOverLimit(err) {
		d.fail(path, err)
	}
	if err != nil {
		return nil, err
	}
	// It is read again all the same, so that each use of a base counts against the limit.
	if text, checked := d.texts[path]; checked {
		return text, nil
	}
	before := len(d.errs)
	if data = d.check(path, data); len(d.errs) > before {
		data = nil
	}
	d.texts[path] = data
	return data, nil
}

func isOverLimit(err error) bool { return errors.Is(err, manifest.ErrLimit) }

// check returns a file as kustomize should see it. The files that generators
// embed stay the same byte for byte.
func (d *disk) check(path string, data []byte) []byte {
	role := d.roles[path]
	data, ok := d.decrypt(path, role, data)
	if !ok {
		return nil
	}
	if role == roleSecretFile {
		d.secrets.Add(string(data))
		if len(data) == 0 {
			d.fail(path, errors.New("the file is empty; check the command that wrote it, or give an empty value under literals"))
		}
	}
	if role == roleSecretFile || role == roleConfigMapFile {
		return data
	}
	text, err := manifest.Text(data)
	if err == nil && role != roleConfigMapEnv && !bytes.Contains(text, []byte("apiVersion")) {
		err = userfile.CheckOutput(text)
	}
	switch {
	case err != nil:
		d.fail(path, err)
	case role == roleSecretEnv || role == roleConfigMapEnv:
		d.checkEnvFile(path, text, role == roleSecretEnv)
	case role == roleResource:
		d.checkResources(path, text)
	default:
		isKustomization := slices.Contains(konfig.RecognizedKustomizationFileNames(), filepath.Base(path))
		if isKustomization {
			d.roots = append(d.roots, filepath.Dir(path))
		}
		if d.checkYAML(displayName(path), text) && isKustomization {
			d.noteKustomization(path, text)
		}
	}
	return text
}

// decrypt returns a file without sops' encryption, or reports why it cannot.
func (d *disk) decrypt(path string, use role, data []byte) ([]byte, bool) {
	var plain sops.Plaintext
	var err error
	switch use {
	case roleConfig, rolePatch, roleResource:
		if plain.Data, plain.Secrets, err = d.decoder.Decrypt(d.ctx, displayName(path), data); err != nil {
			d.errs = append(d.errs, err)
		}
	default:
		if plain, err = sops.Decrypt(d.ctx, path, data); err != nil {
			d.fail(path, err)
		}
	}
	if manifest.IsURL(path) && len(plain.Secrets) > 0 {
		d.fail(path, errors.New("kustomize downloads this encrypted file itself, so it cannot be decrypted; keep a copy beside the kustomization"))
	}
	d.secrets.Add(plain.Secrets...)
	d.decrypted = append(d.decrypted, plain.Secrets...)
	return plain.Data, err == nil
}

func (d *disk) checkResources(path string, text []byte) {
	objects, err := d.decoder.Objects(displayName(path), text)
	if err != nil {
		d.errs = append(d.errs, err)
	}
	for _, obj := range objects {
		d.sources.add(obj)
		d.secrets.AddDocument(obj.Object)
		if obj.GetAPIVersion() == konfig.BuiltinPluginApiVersion {
			d.checkDocument(displayName(path), obj.Object)
		}
	}
}

func (d *disk) fail(path string, err error) {
	d.errs = append(d.errs, &object.InputError{Origin: object.Origin{File: displayName(path)}, Err: err})
}

func displayName(path string) string { return manifest.Location(userfile.ShortPath(path)) }
