package chart

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"helm.sh/helm/v4/pkg/chart/v2/loader"
	"helm.sh/helm/v4/pkg/strvals"

	"berth.dev/berth/bundles/manifest"
	"berth.dev/berth/internal/lint/errlist"
	"berth.dev/berth/internal/userfile"
	"berth.dev/berth/object"
)

// File is the text of a values file, and its name in messages.
type File struct {
	Name string
	Data []byte
	// Locate is for Data that was generated: it says where the user wrote the value at a path.
	Locate func(path []string) object.Origin
}

// ValueSources are the user's values. As in Helm, each field overrides those
// above it, whatever the order of the flags was.
type ValueSources struct {
	// Reuse supplies the values of the last revision, for --reuse-values.
	Reuse *Previous
	// Files hold YAML or JSON.
	Files     []File
	SetJSON   []string
	Set       []string
	SetString []string
	SetFile   []string
	// FileTexts, if not nil, keeps the files of SetFile for the next call, since they may be pipes.
	FileTexts map[string][]byte
}

// Values are the user's merged values, without the chart's defaults. The zero
// value holds none.
type Values struct {
	merged map[string]any
	layers []layer
}

// layer is one source's own values, by which errors find their place.
type layer struct {
	File
	values map[string]any
}

// ReadValues merges values with Helm's parsers. Its errors are
// [*object.InputError], and quote no value.
func ReadValues(sources ValueSources) (Values, error) {
	v := Values{merged: map[string]any{}}
	if sources.Reuse != nil {
		reused, err := sources.Reuse.values()
		if err != nil {
			return Values{}, err
		}
		v.add(File{Name: "the reused values"}, reused)
	}
	decoder := manifest.Decoder{AllowRepeatedKeys: true}
	for _, file := range sources.Files {
		values, err := parseValues(&decoder, file)
		if err != nil {
			return Values{}, err
		}
		v.add(file, values)
	}
	if err := errors.Join(
		v.set("--set-json", sources.SetJSON, setJSON), v.set("--set", sources.Set, strvals.ParseInto),
		v.set("--set-string", sources.SetString, strvals.ParseIntoString), v.set("--set-file", sources.SetFile, fileSetter(sources.FileTexts)),
	); err != nil {
		return Values{}, err
	}
	return v, v.checkUsable()
}

func (v *Values) add(file File, values map[string]any) {
	v.merged = loader.MergeMaps(v.merged, values)
	v.layers = append(v.layers, layer{File: file, values: values})
}

func parseValues(decoder *manifest.Decoder, file File) (map[string]any, error) {
	if err := userfile.CheckSize(file.Name, file.Data); err != nil {
		return nil, err
	}
	// berth's own decoder enforces the limits and names the line of a syntax error.
	if _, err := decoder.Documents(file.Name, file.Data); err != nil {
		return nil, err
	}
	text, err := manifest.Text(file.Data)
	var values map[string]any
	if err == nil {
		values, err = loader.LoadValues(bytes.NewReader(text))
	}
	if err != nil {
		return nil, &object.InputError{Origin: object.Origin{File: file.Name}, Err: errors.New("values must be a map of names to values, in YAML or JSON")}
	}
	// A failed command leaves nothing or its error, and the defaults would then
	// replace all that the file was to set. An empty map is written on purpose.
	if _, isError := values["Error"]; isError && len(values) == 1 || len(bytes.TrimSpace(text)) == 0 {
		if err := userfile.CheckOutput(text); err != nil {
			return nil, &object.InputError{Origin: object.Origin{File: file.Name}, Err: err}
		}
	}
	return values, nil
}

func (v *Values) set(flag string, assignments []string, parse func(string, map[string]any) error) error {
	for i, assignment := range assignments {
		own := map[string]any{}
		err := parse(assignment, v.merged)
		if err == nil {
			err = parse(assignment, own)
		}
		if _, ok := errors.AsType[*object.InputError](err); ok {
			return err
		} else if err != nil {
			// Helm's message quotes whatever follows a stray comma in a password.
			return &object.InputError{Origin: object.Origin{File: flag}, Err: fmt.Errorf(
				`use %d of the flag is malformed, or sets a field in what is no map; write it like a.b=value, with "\," for a comma in the value`, i+1)}
		}
		v.layers = append(v.layers, layer{File: File{Name: flag}, values: own})
	}
	return nil
}

func setJSON(assignment string, into map[string]any) error {
	if !strings.HasPrefix(strings.TrimSpace(assignment), "{") {
		return strvals.ParseJSON(assignment, into)
	}
	var values map[string]any
	err := json.Unmarshal([]byte(assignment), &values)
	maps.Copy(into, loader.MergeMaps(into, values))
	return err
}

// fileSetter reads each file once, since it may be a pipe.
func fileSetter(read map[string][]byte) func(string, map[string]any) error {
	if read == nil {
		read = map[string][]byte{}
	}
	return func(assignment string, into map[string]any) error {
		return strvals.ParseIntoFile(assignment, into, func(name []rune) (any, error) {
			path := string(name)
			if _, done := read[path]; !done {
				file, err := userfile.Read(path, nil)
				if err != nil {
					return nil, err
				}
				read[path] = file.Data
			}
			return string(read[path]), nil
		})
	}
}

// checkUsable refuses values that stand where a secret should be.
func (v Values) checkUsable() error {
	var errs []error
	eachScalar(nil, v.merged, func(path []string, value any) {
		text, _ := value.(string)
		var err error
		if userfile.IsMasked(text) {
			err = userfile.ErrMasked
		} else if userfile.IsEncrypted(text) && (path[0] != "sops" || len(errs) == 0) {
			err = userfile.ErrEncrypted
		}
		if err != nil && len(errs) <= errlist.Shown {
			origin, _ := locate(v.layers, path)
			errs = append(errs, &object.InputError{Origin: origin, Err: fmt.Errorf("%s %w", formatPath(path), err)})
		}
	})
	return errlist.Join(errs)
}

// eachScalar visits what is neither a map nor a list, in a fixed order.
func eachScalar(path []string, value any, visit func(path []string, value any)) {
	switch value := value.(type) {
	case map[string]any:
		for _, key := range slices.Sorted(maps.Keys(value)) {
			eachScalar(append(slices.Clip(path), key), value[key], visit)
		}
	case []any:
		for i, item := range value {
			eachScalar(append(slices.Clip(path), strconv.Itoa(i)), item, visit)
		}
	default:
		visit(path, value)
	}
}

// text returns the values as a revision stores them.
func (v Values) text() (string, error) {
	var text strings.Builder
	encoder := json.NewEncoder(&text)
	encoder.SetEscapeHTML(false)
	encoder.SetIndent("", "  ")
	err := encoder.Encode(loader.MergeMaps(nil, v.merged))
	return text.String(), err
}

// integers lists the numbers that --set gave. Helm reads all others as floats,
// and a template prints a million differently as one or the other.
func (v Values) integers() (paths [][]string) {
	eachScalar(nil, v.merged, func(path []string, value any) {
		if _, ok := value.(int64); ok {
			paths = append(paths, path)
		}
	})
	return paths
}

// readings returns the values as they are and, if that differs, with all whole
// numbers as integers.
func (v Values) readings() []Values {
	other := v
	other.merged = withIntegers(nil, v.merged, func([]string) bool { return true }).(map[string]any)
	if len(other.integers()) == len(v.integers()) {
		return []Values{v}
	}
	return []Values{v, other}
}

// withIntegers returns a copy of value in which the chosen whole numbers are integers.
func withIntegers(path []string, value any, chosen func(path []string) bool) any {
	switch value := value.(type) {
	case map[string]any:
		copied := make(map[string]any, len(value))
		for key, item := range value {
			copied[key] = withIntegers(append(slices.Clip(path), key), item, chosen)
		}
		return copied
	case []any:
		copied := make([]any, len(value))
		for i, item := range value {
			copied[i] = withIntegers(append(slices.Clip(path), strconv.Itoa(i)), item, chosen)
		}
		return copied
	case json.Number:
		if n, err := value.Int64(); err == nil && chosen(path) {
			return n
		}
		n, _ := value.Float64()
		return n
	case float64:
		if n := int64(value); float64(n) == value && chosen(path) {
			return n
		}
	}
	return value
}
