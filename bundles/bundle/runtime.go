package bundle

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"cuelang.org/go/cue"

	"berth.dev/berth/bundles/internal/cueval"
	"berth.dev/berth/bundles/internal/secrets"
	"berth.dev/berth/internal/cuelimit"
)

// DefaultCluster is the name and the group of the only cluster, the current
// context, when the runtime declares none.
const DefaultCluster = "_default"

const (
	clusterNameVariable  = "TIMONI_CLUSTER_NAME"
	clusterGroupVariable = "TIMONI_CLUSTER_GROUP"
)

// Cluster is a place to deploy the bundle to.
type Cluster struct {
	Name  string
	Group string
	// KubeContext is empty for the current context.
	KubeContext string
}

// runtime is what the runtime files declare.
type runtime struct {
	// clusters are the selected ones.
	clusters []Cluster
	lookups  []lookup
	// decrypted are the values that sops decrypted, but for the clusters' groups and contexts.
	decrypted []string
}

func loadRuntime(ctx context.Context, options Options) (runtime, error) {
	var declared runtime
	files, err := readFiles(ctx, options.RuntimeFiles, options)
	if err == nil && len(options.RuntimeFiles) > 0 {
		declared, err = cuelimit.Within(ctx, func() (runtime, error) { return readRuntime(files) })
	}
	if err != nil {
		return runtime{}, files.redact(err)
	}
	var names []string
	for _, cluster := range declared.clusters {
		names = append(names, cluster.Name, cluster.Group, cluster.KubeContext)
	}
	declared.decrypted = secrets.Except(files.decrypted, names...)
	if len(declared.clusters) == 0 {
		declared.clusters = []Cluster{{Name: DefaultCluster, Group: DefaultCluster}}
	}
	declared.clusters, err = selectClusters(declared.clusters, options.Cluster, options.Group)
	return declared, err
}

func readRuntime(files fileSet) (runtime, error) {
	root, err := files.evaluate(variables{})
	if err != nil {
		return runtime{}, err
	}
	if err := cueval.CheckDecrypted(root); err != nil {
		return runtime{}, err
	}
	if err := root.Validate(cue.Concrete(true)); err != nil {
		return runtime{}, files.explainer(nil).Explain(err)
	}
	value := cueval.At(root, "runtime")
	if !value.Exists() {
		return runtime{}, cueval.Errorf(files.origin(value), `%w "runtime"`, ErrWrongFile)
	}
	var declared runtime
	r := &reader{}
	r.check(cueval.CheckFields(value, []string{"apiVersion", "name"}, []string{"clusters", "values"}))
	r.check(cueval.CheckAPIVersion(value))
	for name, cluster := range r.fields(cueval.At(value, "clusters")) {
		r.check(cueval.CheckFields(cluster, []string{"group", "kubeContext"}, nil))
		declared.clusters = append(declared.clusters, Cluster{
			Name:        name,
			Group:       r.text(cueval.At(cluster, "group")),
			KubeContext: r.text(cueval.At(cluster, "kubeContext")),
		})
	}
	for _, item := range r.items(cueval.At(value, "values")) {
		declared.lookups = append(declared.lookups, r.lookup(item))
	}
	return declared, errors.Join(r.errs...)
}

func selectClusters(all []Cluster, name, group string) ([]Cluster, error) {
	matches := func(wanted, actual string) bool {
		return wanted == "" || wanted == "*" || strings.EqualFold(wanted, actual)
	}
	var selected []Cluster
	var known []string
	for _, cluster := range all {
		known = append(known, cluster.Name+" in group "+cluster.Group)
		if matches(name, cluster.Name) && matches(group, cluster.Group) {
			selected = append(selected, cluster)
		}
	}
	if len(selected) > 0 {
		return selected, nil
	}
	if all[0].Name == DefaultCluster {
		return nil, ErrNoClusters
	}
	return nil, fmt.Errorf("no cluster matches the name %q and the group %q; choose among %s", name, group, strings.Join(known, ", "))
}

// variableNames returns the variables that depend on the cluster.
func (r runtime) variableNames() []string {
	var names []string
	if !slices.ContainsFunc(r.clusters, func(cluster Cluster) bool { return cluster.Name == DefaultCluster }) {
		names = []string{clusterNameVariable, clusterGroupVariable}
	}
	for _, query := range r.lookups {
		for _, wanted := range query.extractions {
			names = append(names, wanted.variable)
		}
	}
	return names
}
