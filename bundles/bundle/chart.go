package bundle

import (
	"strconv"
	"strings"

	"cuelang.org/go/cue"

	"berth.dev/berth/bundles"
	"berth.dev/berth/bundles/chart"
	"berth.dev/berth/bundles/internal/cueval"
	"berth.dev/berth/bundles/oci"
	"berth.dev/berth/object"
)

func (r *reader) chart(value cue.Value) bundles.Chart {
	r.check(cueval.CheckFields(value, []string{"url"}, []string{"name", "version", "digest"}))
	url, name := cueval.At(value, "url"), cueval.At(value, "name")
	ref := chart.Reference{Chart: r.text(url), Version: r.text(cueval.At(value, "version")), Digest: r.text(cueval.At(value, "digest"))}
	scheme, path, _ := strings.Cut(ref.Chart, "://")
	switch {
	case !url.Exists():
	case scheme == "file":
		if ref.Chart = besideFile(url, path); name.Exists() {
			r.check(cueval.Invalid(name, "a file:// URL names the chart itself; remove the name"))
		}
		// REPO/NAME would mean one of Helm's repositories if the path is missing.
		if !strings.HasPrefix(ref.Chart, "/") && !strings.HasPrefix(ref.Chart, ".") {
			ref.Chart = "./" + ref.Chart
		}
	case scheme+"://" == oci.Scheme:
		if name.Exists() {
			ref.Repository, ref.Chart = ref.Chart, r.text(name)
		}
	case scheme != "https" && scheme != "http":
		r.check(cueval.Invalid(url, "must start with https://, http://, oci:// or file://"))
	case !name.Exists():
		r.check(cueval.Invalid(value, "a repository holds many charts; give the name of one"))
	default:
		// A bundle may name many repositories, and each would be sent the password unasked.
		ref.Repository, ref.Chart, ref.IgnoreCreds = ref.Chart, r.text(name), true
	}
	return bundles.Chart{Reference: ref}
}

// chartValues is valuesFile for a chart.
func (s *spec) chartValues(r *reader, instance object.Origin, values cue.Value) chart.File {
	locate := s.valuesFile(r, instance, values).Locate
	file := chart.File{Name: "values", Data: []byte("{}"), Locate: func(path []string) object.Origin {
		selectors := make([]cue.Selector, len(path))
		for i, step := range path {
			selectors[i] = cue.Str(step)
			if index, err := strconv.Atoi(step); err == nil && index >= 0 {
				selectors[i] = cue.Index(index)
			}
		}
		return locate(selectors)
	}}
	if values, _ := values.Default(); values.Kind() == cue.StructKind {
		var err error
		file.Data, err = values.MarshalJSON()
		r.check(err)
	}
	return file
}

// awaitAPIs returns the APIs that the CRDs of an instance's dependencies define,
// directly or not, once those are built. The instance runs only after them.
func awaitAPIs(of instanceSpec, builds map[string]*underway) []string {
	var apis []string
	seen := map[string]bool{}
	for queue := append([]string(nil), of.DependsOn...); len(queue) > 0; queue = queue[1:] {
		if needed := builds[queue[0]]; needed != nil && !seen[queue[0]] {
			seen[queue[0]] = true
			<-needed.done
			apis, queue = append(apis, chart.DefinedAPIs(needed.instance.Objects)...), append(queue, needed.instance.DependsOn...)
		}
	}
	return apis
}

// underway is an instance that others may wait for.
type underway struct {
	instance *object.Instance
	done     chan struct{}
}
