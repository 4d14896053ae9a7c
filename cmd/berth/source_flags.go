package main

import (
	"context"

	"github.com/spf13/cobra"

	"berth.dev/berth/apply"
	"berth.dev/berth/bundles"
	"berth.dev/berth/object"
)

const sourceUsage = "NAME (-f FILE|DIR|URL|- ... | -k DIR | MODULE [-f VALUES ...])"

// sourceFlags say what an instance is made of.
type sourceFlags struct {
	files         []string
	kustomization string
	module        bundles.Module
	registry      registryFlags
}

func (s *sourceFlags) bind(cmd *cobra.Command) {
	flags := cmd.Flags()
	flags.VarP((*pathList)(&s.files), "file", "f", "manifests: a file, directory, URL or - for stdin; with a module, a values file")
	flags.Var((*pathList)(&s.files), "values", "values `FILE` of a module, the same as -f")
	flags.StringVarP(&s.kustomization, "kustomize", "k", "", "`DIR` of a kustomization")
	flags.StringVarP(&s.module.Version, "version", "v", "", "version of an oci:// module (default: latest)")
	flags.StringVarP(&s.module.Digest, "digest", "d", "", "digest of an oci:// module")
	flags.StringVarP(&s.module.Package, "package", "p", "main", "CUE package of the module")
	flags.StringArrayVar(&s.module.Set, "set", nil, "set a module's values, as in a.b=1,c[0]=x")
	flags.StringArrayVar(&s.module.SetString, "set-string", nil, "like --set, with every value a string")
	s.registry.bind(flags)
	s.registry.verify.bind(flags)
}

// check refuses a command line that names no source, or two.
func (s *sourceFlags) check(cmd *cobra.Command, args []string) error {
	if len(args) == 0 || len(args) > 2 {
		return usagef("%s takes an instance name and at most one module, not %d arguments; repeat -f for each file", cmd.Name(), len(args))
	}
	if err := apply.CheckName("default", args[0]); err != nil {
		return usageError{err}
	}
	isModule := len(args) == 2
	switch {
	case s.kustomization != "" && (isModule || len(s.files) > 0):
		return usagef("-k goes with neither -f nor a module")
	case !isModule && s.kustomization == "" && len(s.files) == 0:
		return usagef("nothing to %s: pass -f, -k or a module", cmd.Name())
	}
	for _, name := range []string{"values", "version", "digest", "package", "set", "set-string"} {
		if !isModule && cmd.Flags().Changed(name) {
			return usagef("--%s is for modules, and none is named", name)
		}
	}
	return s.registry.checkVerifiable(args[len(args)-1])
}

// load builds the instance. kubeVersion is nil if there is no cluster.
func (s *sourceFlags) load(ctx context.Context, cmd *cobra.Command, args []string, namespace string, kubeVersion func(context.Context) (string, error)) (object.Instance, error) {
	registry, err := s.registry.puller()
	if err != nil {
		return object.Instance{}, err
	}
	return bundles.Load(ctx, bundles.Request{
		Name: args[0], Namespace: namespace, Source: s.source(args),
		Stdin: cmd.InOrStdin(), KubeVersion: kubeVersion, Registry: registry,
	})
}

func (s *sourceFlags) source(args []string) bundles.Source {
	switch {
	case len(args) == 2:
		module := s.module
		module.URL, module.ValuesPaths = args[1], s.files
		return module
	case s.kustomization != "":
		return bundles.Kustomization{Dir: s.kustomization}
	default:
		return bundles.Manifests{Paths: s.files}
	}
}
