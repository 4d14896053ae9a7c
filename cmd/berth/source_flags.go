package main

import (
	"cmp"
	"context"

	"github.com/spf13/cobra"

	"berth.dev/berth/apply"
	"berth.dev/berth/bundles"
	"berth.dev/berth/object"
)

const sourceUsage = "NAME (-f FILE|DIR|URL|- ... | -k DIR | CHART|MODULE [-f VALUES ...])"

// sourceFlags say what an instance is made of.
type sourceFlags struct {
	files         []string
	kustomization bundles.Kustomization
	packaged      bundles.ChartOrModule
	kubeVersion   string
	apiVersions   []string
	registry      registryFlags
}

func (s *sourceFlags) bind(cmd *cobra.Command) {
	flags := cmd.Flags()
	flags.VarP((*pathList)(&s.files), "file", "f", "manifests: a file, directory, URL or - for stdin; with a chart or module, a values file")
	flags.Var((*pathList)(&s.files), "values", "values `FILE` of a chart or module, the same as -f")
	flags.StringVarP(&s.kustomization.Dir, "kustomize", "k", "", "`DIR` of a kustomization")
	flags.StringVarP(&s.packaged.Version, "version", "v", "", "version or range of a chart (default: the highest), or version of an oci:// module (default: latest)")
	flags.StringVarP(&s.packaged.Digest, "digest", "d", "", "digest of a chart, or of an oci:// module")
	flags.StringVarP(&s.packaged.Package, "package", "p", "main", "CUE package of the module")
	flags.StringArrayVar(&s.packaged.Set, "set", nil, "set a chart's or module's values, as in a.b=1,c[0]=x")
	flags.StringArrayVar(&s.packaged.SetString, "set-string", nil, "like --set, with every value a string")
	flags.StringArrayVar(&s.packaged.SetFile, "set-file", nil, "set a chart's values to the text of files, as in a.b=FILE")
	flags.StringArrayVar(&s.packaged.SetJSON, "set-json", nil, `set a chart's values to JSON, as in a.b=["x"]`)
	flags.StringVar(&s.packaged.Repository, "repo", "", "`URL` of the repository that has the named chart")
	flags.BoolVar(&s.kustomization.EnableHelm, "enable-helm", false, "with -k, let kustomize run the helm on PATH for its helmCharts")
	s.registry.bind(flags)
	s.registry.verify.bind(flags)
}

// bindDeployed adds the flags of a command that builds on what is deployed.
func (s *sourceFlags) bindDeployed(cmd *cobra.Command) {
	cmd.Flags().BoolVar(&s.packaged.ReuseValues, "reuse-values", false, "start from the values of the last revision, or of Helm's or timoni's release of this name")
	cmd.Flags().BoolVar(&s.packaged.Regenerate, "regenerate", false, "draw a chart's random passwords, keys and certificates anew")
}

// bindOffline adds the flags that stand in for a cluster.
func (s *sourceFlags) bindOffline(cmd *cobra.Command) {
	cmd.Flags().StringVar(&s.kubeVersion, "kube-version", "", "`VERSION` of Kubernetes that a chart or module sees")
	cmd.Flags().StringSliceVarP(&s.apiVersions, "api-versions", "a", nil, "`APIS` that a chart sees besides the built-in ones, as in monitoring.coreos.com/v1")
}

// check refuses a command line that names no source, or two.
func (s *sourceFlags) check(cmd *cobra.Command, args []string) error {
	if len(args) == 0 || len(args) > 2 {
		return usagef("%s takes an instance name and at most one chart or module, not %d arguments; repeat -f for each file", cmd.Name(), len(args))
	}
	if err := apply.CheckName("default", args[0]); err != nil {
		return usageError{err}
	}
	isPackaged := len(args) == 2
	switch {
	case s.kustomization.Dir != "" && (isPackaged || len(s.files) > 0):
		return usagef("-k goes with neither -f nor a chart or module")
	case !isPackaged && s.kustomization.Dir == "" && len(s.files) == 0:
		return usagef("nothing to %s: pass -f, -k, a chart or a module", cmd.Name())
	case s.kustomization.EnableHelm && s.kustomization.Dir == "":
		return usagef("--enable-helm goes with -k; a chart needs no flag")
	}
	for _, name := range []string{"values", "version", "digest", "package", "set", "set-string", "set-file", "set-json", "repo", "reuse-values", "regenerate", "kube-version", "api-versions"} {
		if !isPackaged && cmd.Flags().Changed(name) {
			return usagef("--%s is for charts and modules, and none is named", name)
		}
	}
	return s.registry.checkVerifiable(cmp.Or(s.packaged.Repository, args[len(args)-1]))
}

// load builds the instance. cluster is nil if there is none.
func (s *sourceFlags) load(ctx context.Context, cmd *cobra.Command, args []string, namespace string, cluster *apply.Cluster) (object.Instance, error) {
	registry, err := s.registry.puller()
	if err != nil {
		return object.Instance{}, err
	}
	request := bundles.Request{
		Name: args[0], Namespace: namespace, Source: s.source(args), Stdin: cmd.InOrStdin(), Registry: registry,
		APIVersions: s.apiVersions, KubeVersion: func(context.Context) (string, error) { return s.kubeVersion, nil },
	}
	if cluster != nil {
		request.Cluster, request.KubeVersion = cluster.ForSources(), cluster.Version
	}
	return bundles.Load(ctx, request)
}

func (s *sourceFlags) source(args []string) bundles.Source {
	switch {
	case len(args) == 2:
		packaged := s.packaged
		packaged.Reference.Chart, packaged.ValuesPaths = args[1], s.files
		return packaged
	case s.kustomization.Dir != "":
		return s.kustomization
	default:
		return bundles.Manifests{Paths: s.files}
	}
}
