package bundle

import (
	"cmp"
	"errors"
	"fmt"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync"

	"cuelang.org/go/cue"

	"berth.dev/berth/bundles"
	"berth.dev/berth/bundles/chart"
	"berth.dev/berth/bundles/internal/cueval"
	"berth.dev/berth/bundles/module"
	"berth.dev/berth/bundles/oci"
	"berth.dev/berth/internal/userfile"
	"berth.dev/berth/object"
)

const nameRule = "must be 1 to 63 of a-z, 0-9, '-', '_' and '.', with a letter or digit at both ends"

// A spec is a bundle with the runtime values of one cluster.
type spec struct {
	name      string
	value     cue.Value
	secrets   []string
	instances []instanceSpec
	// modulePackage is the CUE package to build of each module.
	modulePackage string
	// locating guards value, which errors of concurrent builds look into.
	locating sync.Mutex
}

// An instanceSpec is an instance as the bundle declares it.
type instanceSpec struct {
	object.Instance
	value  cue.Value
	origin object.Origin
	source bundles.Source
	// othersSecrets are the decrypted values that the instance does not use. Its
	// secrets are stored in its namespace, where these must not be readable.
	othersSecrets []string
}

func readSpec(value cue.Value, secrets []string, modulePackage string) (*spec, error) {
	r := &reader{}
	r.check(cueval.CheckFields(value, []string{"apiVersion", "name", "instances"}, nil))
	r.check(cueval.CheckAPIVersion(value))
	s := &spec{value: value, modulePackage: modulePackage, secrets: slices.Concat(secrets, cueval.MarkedIn(value))}
	if name := cueval.At(value, "name"); name.Exists() {
		var err error
		s.name, err = readName(name)
		r.check(err)
	}
	for name, declared := range r.fields(cueval.At(value, "instances")) {
		s.instances = append(s.instances, s.readInstance(r, name, declared))
	}
	if len(r.errs) == 0 && len(s.instances) == 0 {
		r.check(cueval.Invalid(value, "has no instances; declare one under instances"))
	}
	r.check(order(r, s.instances))
	return s, errors.Join(r.errs...)
}

func readName(value cue.Value) (string, error) {
	name, _ := value.String()
	if !isName(name) {
		return "", cueval.Invalid(value, nameRule)
	}
	return name, nil
}

func isName(name string) bool {
	return regexp.MustCompile(`^[a-z0-9]([-a-z0-9_.]*[a-z0-9])?$`).MatchString(name) && len(name) <= 63
}

func (s *spec) readInstance(r *reader, name string, value cue.Value) instanceSpec {
	m := instanceSpec{Instance: object.Instance{Name: name, Bundle: s.name}, value: value, origin: cueval.OriginOf(value)}
	if !isName(name) {
		r.check(cueval.Invalid(value, "the name "+nameRule))
	}
	sources := []string{"module", "chart", "manifests", "kustomization"}
	if err := cueval.CheckFields(value, []string{"namespace"}, append(sources, "values", "dependsOn")); err != nil {
		r.check(err)
		return m
	}
	var err error
	m.Namespace, err = readName(cueval.At(value, "namespace"))
	r.check(err)

	sources = slices.DeleteFunc(sources, func(field string) bool { return !cueval.At(value, field).Exists() })
	if len(sources) != 1 {
		r.check(cueval.Invalid(value, "give exactly one of module, chart, manifests and kustomization"))
		return m
	}
	source, values := cueval.At(value, sources[0]), cueval.At(value, "values")
	switch sources[0] {
	case "module":
		declared := r.module(source)
		declared.Package, declared.Values = s.modulePackage, []module.ValuesFile{s.valuesFile(r, m.origin, values)}
		m.source = declared
	case "chart":
		declared := r.chart(source)
		declared.Values = []chart.File{s.chartValues(r, m.origin, values)}
		m.source = declared
	case "manifests":
		m.source = bundles.Manifests{Paths: r.manifests(source)}
	default:
		m.source = bundles.Kustomization{Dir: besideFile(source, r.text(source))}
	}
	m.Source = m.source.Describe()
	if sources[0] != "module" && sources[0] != "chart" && len(cueval.Names(values)) > 0 {
		r.check(cueval.Invalid(values, "only a module or a chart takes values; remove them"))
	}
	return m
}

func (r *reader) module(value cue.Value) bundles.Module {
	r.check(cueval.CheckFields(value, []string{"url"}, []string{"version", "digest"}))
	url := cueval.At(value, "url")
	source := bundles.Module{
		URL:     r.text(url),
		Version: cmp.Or(r.text(cueval.At(value, "version")), oci.Latest),
		Digest:  r.text(cueval.At(value, "digest")),
	}
	if path, local := strings.CutPrefix(source.URL, "file://"); local {
		source.URL = "file://" + besideFile(url, path)
	} else if url.Exists() && !strings.HasPrefix(source.URL, oci.Scheme) {
		r.check(cueval.Invalid(url, "must start with oci:// or file://"))
	}
	return source
}

func (r *reader) manifests(value cue.Value) []string {
	var sources []string
	for _, item := range r.items(value) {
		source := r.text(item)
		if source == "" || source == userfile.Stdin {
			r.check(cueval.Invalid(item, "name a file, a directory or a URL"))
		}
		sources = append(sources, besideFile(item, source))
	}
	if value.Kind() == cue.ListKind && len(sources) == 0 {
		r.check(cueval.Invalid(value, "is empty; name a file, a directory or a URL"))
	}
	return sources
}

// besideFile resolves a relative path against the file that value is written in.
func besideFile(value cue.Value, path string) string {
	if filepath.IsAbs(path) || strings.Contains(path, "://") {
		return path
	}
	return filepath.Join(filepath.Dir(cueval.OriginOf(value).File), path)
}

// valuesFile prints an instance's values, so that builds share nothing of the
// bundle's evaluation.
func (s *spec) valuesFile(r *reader, instance object.Origin, values cue.Value) module.ValuesFile {
	text := "{}"
	if values, _ := values.Default(); values.Kind() == cue.StructKind {
		text = fmt.Sprint(values)
	} else if values.Exists() && values.Kind() != cue.NullKind {
		r.check(cueval.Invalid(values, "want a struct, got %s", values.IncompleteKind()))
	}
	return module.ValuesFile{Name: "values", Data: []byte("values: " + text), Locate: func(path []cue.Selector) object.Origin {
		s.locating.Lock()
		defer s.locating.Unlock()
		if found, _ := cueval.Descend(values, path); found.Pos().Filename() != "" {
			return cueval.OriginOf(found)
		}
		return instance
	}}
}
