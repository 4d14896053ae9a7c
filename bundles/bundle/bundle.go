// Package bundle reads timoni's bundle and runtime files and builds their
// instances. The limits on evaluation are those of package module.
package bundle

import (
	"context"
	"errors"
	"io"
	"slices"

	"cuelang.org/go/cue"

	"berth.dev/berth/bundles/internal/cueval"
	"berth.dev/berth/bundles/internal/secrets"
	"berth.dev/berth/bundles/oci"
	"berth.dev/berth/internal/cuelimit"
	"berth.dev/berth/internal/userfile"
	"berth.dev/berth/object"
)

// Errors that a caller may want to add advice to.
var (
	ErrWrongFile  = errors.New("no top-level field")
	ErrUnset      = errors.New("is not set")
	ErrNoClusters = errors.New("no clusters are declared to select from")
	ErrImport     = errors.New("imports are found from the cue.mod at or above the working directory")
)

// Options say what a bundle is made of.
type Options struct {
	// Files are CUE, YAML or JSON files, which are unified. "-" reads CUE from Stdin.
	Files []string
	Stdin io.Reader
	// RuntimeFiles declare clusters and queries, and are unified likewise.
	RuntimeFiles []string
	// Env holds the weakest runtime values; nil for none.
	Env map[string]string
	// Cluster and Group select among the runtime's clusters by a whole name,
	// ignoring case. Empty or "*" selects all.
	Cluster string
	Group   string
	// Instances, if set, names the only instances that [Bundle.Build] returns.
	Instances []string
	// Workdir is where the cue.mod for the files' imports is looked for.
	Workdir string
	// Package is the CUE package to build of each module; by default main.
	Package string
	// Registry is needed for oci:// modules only.
	Registry *oci.Client
}

// A Bundle is a set of files that has been read. What they say depends on the
// runtime values, and so on the cluster. Its methods may be called concurrently.
type Bundle struct {
	options Options
	files   fileSet
	runtime runtime
	// inverted selects the instances that the options leave out.
	inverted bool
}

// Load reads the files and evaluates the runtime. It needs no cluster. Files may
// be empty if only [Bundle.Clusters] is wanted.
func Load(ctx context.Context, options Options) (*Bundle, error) {
	all := slices.Concat(options.Files, options.RuntimeFiles)
	if i := slices.Index(all, userfile.Stdin); i >= 0 && slices.Contains(all[i+1:], userfile.Stdin) {
		return nil, errors.New("standard input can be read only once; give - for one file")
	}
	files, filesErr := readFiles(ctx, options.Files, options)
	declared, runtimeErr := loadRuntime(ctx, options)
	if err := errors.Join(filesErr, runtimeErr); err != nil {
		return nil, err
	}
	return &Bundle{options: options, files: files, runtime: declared}, nil
}

// Clusters returns the selected clusters in the order of their declaration.
// There is always one: without a declaration, [DefaultCluster].
func (b *Bundle) Clusters() []Cluster {
	return slices.Clone(b.runtime.clusters)
}

// Outline returns the bundle's name and, as far as the files and Env determine
// them, the Name, Namespace and DependsOn of its instances. It needs no cluster,
// and ignores any error that leaves the bundle's name known.
func (b *Bundle) Outline(ctx context.Context) (Summary, error) {
	return cuelimit.Within(ctx, func() (Summary, error) {
		// A default must not stand in for what a cluster would say, or a delete
		// would go to the wrong bundle.
		root, err := b.files.evaluate(variables{values: b.options.Env, unknown: b.runtime.variableNames()})
		if err != nil {
			return Summary{}, err
		}
		name := cueval.At(root, "bundle", "name")
		if !name.Exists() && root.Err() != nil {
			return Summary{}, b.files.explainer(nil).Explain(root.Validate())
		}
		if name.Validate(cue.Concrete(true)) != nil {
			return Summary{}, cueval.Errorf(b.files.origin(name), "bundle.name is not known from the files alone; give the bundle's name as an argument")
		}
		outline := Summary{Instances: outlineInstances(cueval.At(root, "bundle", "instances"))}
		outline.Name, err = readName(name)
		return outline, err
	})
}

func outlineInstances(declared cue.Value) []object.Instance {
	var (
		lenient   reader
		specs     []instanceSpec
		instances []object.Instance
	)
	for name, value := range lenient.fields(declared) {
		specs = append(specs, instanceSpec{Instance: object.Instance{Name: name, Namespace: lenient.text(cueval.At(value, "namespace"))}, value: value})
	}
	lenient.check(order(&lenient, specs))
	for _, m := range specs {
		instances = append(instances, m.Instance)
	}
	return instances
}

// Summary is a bundle that has not been built.
type Summary struct {
	Name string
	// Instances have no objects, and their Source is as the files give it.
	Instances []object.Instance
	// Value is the bundle as CUE, with secrets masked.
	Value string
}

// Vet checks the files for a cluster. It fetches and builds nothing.
func (b *Bundle) Vet(ctx context.Context, cluster Cluster, read Reader) (Summary, error) {
	resolved, err := b.resolve(ctx, cluster, read)
	if err != nil {
		return Summary{}, err
	}
	summary := Summary{Name: resolved.name}
	for _, declared := range resolved.instances {
		summary.Instances = append(summary.Instances, declared.Instance)
	}
	const levelOfValues = 3 // above it are only names: instances.NAME.values
	printed, err := cueval.Mask(resolved.value.Syntax(cue.Final(), cue.Attributes(false)), resolved.secrets, levelOfValues)
	summary.Value = "bundle: " + printed + "\n"
	return summary, err
}

// resolve evaluates the files with a cluster's runtime values.
func (b *Bundle) resolve(ctx context.Context, cluster Cluster, read Reader) (*spec, error) {
	given, err := b.runtime.variables(ctx, cluster, b.options.Env, read)
	if err != nil {
		return nil, err
	}
	return cuelimit.Within(ctx, func() (*spec, error) {
		root, err := b.files.evaluate(given)
		if err != nil {
			return nil, err
		}
		decrypted := secrets.Except(slices.Concat(b.files.decrypted, b.runtime.decrypted), namesIn(root)...)
		known := slices.Concat(given.secrets, b.files.secretsFrom(b.options.Env), decrypted)
		read, err := b.readRoot(root, given, known)
		if err != nil {
			return nil, secrets.Of(known...).Redact(err)
		}
		for i := range read.instances {
			read.instances[i].othersSecrets = cueval.Unused(cueval.At(read.instances[i].value, "values"), decrypted)
		}
		return read, nil
	})
}

// namesIn returns the strings of a bundle that say what is deployed and where,
// which every report has to show, even if sops encrypted them with the values.
func namesIn(root cue.Value) []string {
	var names []string
	for path, text := range cueval.Strings(cueval.At(root, "bundle")) {
		const levelOfValues = 2 // instances.NAME.values
		if len(path) <= levelOfValues || path[levelOfValues].String() != "values" {
			names = append(names, text)
		}
	}
	return names
}

func (b *Bundle) readRoot(root cue.Value, given variables, secrets []string) (*spec, error) {
	if err := cueval.CheckDecrypted(root); err != nil {
		return nil, err
	}
	if err := root.Validate(cue.Concrete(true)); err != nil {
		return nil, b.files.explain(err, given, secrets)
	}
	value := cueval.At(root, "bundle")
	if !value.Exists() {
		return nil, cueval.Errorf(b.files.origin(value), `%w "bundle"`, ErrWrongFile)
	}
	return readSpec(value, secrets, b.options.Package)
}
