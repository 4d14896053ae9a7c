package kustomize

import (
	"bufio"
	"errors"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/validation"
	"sigs.k8s.io/kustomize/api/konfig"
	"sigs.k8s.io/kustomize/api/types"

	"berth.dev/berth/bundles/manifest"
	"berth.dev/berth/object"
)

// inlineFields are the fields of kustomizations and plugins that may hold YAML as text.
var inlineFields = []string{"patch", "patches", "patchesStrategicMerge", "patchesJson6902", "jsonOp", "generators", "transformers", "validators"}

// checkYAML reports whether text and the YAML inside it are free of errors.
func (d *disk) checkYAML(name string, text []byte) bool {
	before := len(d.errs)
	documents, err := d.decoder.Documents(name, text)
	if err != nil {
		d.errs = append(d.errs, err)
	}
	for _, document := range documents {
		d.secrets.AddDocument(document)
		if fields, ok := document.(map[string]any); ok {
			d.checkDocument(name, fields)
		}
	}
	return len(d.errs) == before
}

// checkDocument looks into a kustomization or the configuration of a built-in plugin.
func (d *disk) checkDocument(name string, fields map[string]any) {
	for _, field := range inlineFields {
		d.checkInline(name, field, fields[field])
	}
	kind, _ := fields["kind"].(string)
	generated, isGenerator := strings.CutSuffix(kind, "Generator")
	var generator types.GeneratorArgs
	if isGenerator && fields["apiVersion"] == konfig.BuiltinPluginApiVersion && runtime.DefaultUnstructuredConverter.FromUnstructured(fields, &generator) == nil {
		// Its paths start from whichever kustomization lists it.
		for _, root := range d.roots {
			d.noteGenerator(root, generated, generator)
		}
	}
}

func (d *disk) checkInline(name, field string, value any) {
	switch value := value.(type) {
	case string:
		// Any other text is a path or a URL.
		if strings.Contains(value, ": ") || strings.ContainsAny(value, "{[\n") && !manifest.IsURL(value) {
			d.inline = append(d.inline, value)
			d.checkYAML(name+" (inline "+field+")", []byte(value))
		}
	case []any:
		for _, item := range value {
			d.checkInline(name, field, item)
		}
	case map[string]any:
		d.checkDocument(name, value)
	}
}

// noteKustomization records the role of each file that a kustomization names.
func (d *disk) noteKustomization(file string, text []byte) {
	var k types.Kustomization
	if k.Unmarshal(text) != nil {
		return // kustomize is about to report it.
	}
	k.FixKustomization()
	root := filepath.Dir(file)
	for _, resource := range k.Resources {
		d.note(root, resource, roleResource)
	}
	for _, patch := range slices.Concat(k.Patches, k.PatchesJson6902) { //nolint:staticcheck // deprecated, but still read
		d.note(root, patch.Path, rolePatch)
	}
	for _, patch := range k.PatchesStrategicMerge { //nolint:staticcheck // deprecated, but still read
		d.note(root, string(patch), rolePatch)
	}
	for _, name := range slices.Concat(k.Generators, k.Transformers, k.Validators, k.Configurations, k.Crds, []string{k.OpenAPI["path"]}) {
		d.note(root, name, roleConfig)
	}
	for _, replacement := range k.Replacements {
		d.note(root, replacement.Path, roleConfig)
	}
	for _, generator := range k.ConfigMapGenerator {
		d.sources.addGenerated("ConfigMap", generator.GeneratorArgs, displayName(file))
		d.noteGenerator(root, "ConfigMap", generator.GeneratorArgs)
	}
	for _, generator := range k.SecretGenerator {
		d.sources.addGenerated("Secret", generator.GeneratorArgs, displayName(file))
		d.noteGenerator(root, "Secret", generator.GeneratorArgs)
	}
}

func (d *disk) noteGenerator(root, kind string, generator types.GeneratorArgs) {
	fileRole, envRole := roleConfigMapFile, roleConfigMapEnv
	if kind == "Secret" {
		fileRole, envRole = roleSecretFile, roleSecretEnv
		for _, literal := range generator.LiteralSources {
			d.secrets.Add(strings.Trim(afterKey(literal), `"'`))
		}
	}
	for _, source := range generator.FileSources {
		d.note(root, afterKey(source), fileRole)
	}
	for _, source := range generator.EnvSources {
		if kind == "Secret" && strings.Contains(source, "=") && !manifest.IsURL(source) {
			d.secrets.Add(afterKey(source)) // a literal under the wrong field
		}
		d.note(root, source, envRole)
	}
}

// afterKey returns the VALUE of KEY=VALUE, or all of a text with no key.
func afterKey(text string) string { return text[strings.Index(text, "=")+1:] }

func (d *disk) note(root, name string, use role) {
	if manifest.IsURL(name) {
		d.checkURL(name, use)
		return
	}
	if !filepath.IsAbs(name) {
		name = filepath.Join(root, name)
	}
	if resolved, err := filepath.EvalSymlinks(name); err == nil && use > d.roles[resolved] {
		d.roles[resolved] = use
		delete(d.texts, resolved)
	}
}

// checkURL downloads a file ahead of kustomize, whose HTTP client cannot be
// replaced and has no limits.
func (d *disk) checkURL(url string, use role) {
	if _, checked := d.roles[url]; checked || slices.ContainsFunc(d.errs, isOverLimit) {
		return
	}
	d.roles[url] = use
	data, err := d.decoder.Read(d.ctx, url)
	location := manifest.Location(url)
	isFile := slices.Contains([]string{".yaml", ".yml", ".json"}, strings.ToLower(path.Ext(location)))
	switch {
	case err == nil && (isFile || !strings.Contains(location, ".git")):
		d.check(url, data)
	case err != nil && (isFile || isOverLimit(err)):
		d.fail(url, err)
	}
	// Any other URL may be a Git repository, which kustomize clones and reads from disk.
}

// checkEnvFile refuses the lines that kustomize would misread. It takes a line
// without "=" for a key, which shows a Secret's value in every diff, and it
// silently drops a long line and all that follow it.
func (d *disk) checkEnvFile(path string, text []byte, isSecret bool) {
	for i, line := range strings.Split(string(text), "\n") {
		var problem string
		key, value, found := strings.Cut(strings.TrimSpace(line), "=")
		switch {
		case len(line) >= bufio.MaxScanTokenSize:
			problem = "kustomize cannot read a line of 64 KiB or more; move the value to a file of its own, under files"
		case key == "" && !found || strings.HasPrefix(key, "#"):
		case isSecret && !found || len(validation.IsConfigMapKey(key)) > 0:
			problem = "the line is not KEY=VALUE; write it so, with only letters, digits, '-', '_' and '.' in the key"
		case isSecret:
			d.secrets.Add(value)
		}
		if problem != "" {
			d.errs = append(d.errs, &object.InputError{Origin: object.Origin{File: displayName(path), Line: i + 1}, Err: errors.New(problem)})
			return
		}
	}
}
