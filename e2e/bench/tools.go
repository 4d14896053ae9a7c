package main

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"os"
	"os/exec"
	"path/filepath"
	"strings"

	"sigs.k8s.io/yaml"

	"berth.dev/berth/e2e/apps"
)

const berth = "berth"

const (
	opInstall   = "install"
	opUnchanged = "unchanged"
	opDiff      = "diff"
	opChange    = "change"
	opStatus    = "status"
	opDelete    = "delete"
)

// operations are in the order in which they run.
func operations() []string {
	return []string{opInstall, opUnchanged, opDiff, opChange, opStatus, opDelete}
}

// tool is how one program does each operation, with its defaults but for what
// makes it wait. Each string is one run's arguments; $NS is the namespace.
type tool struct {
	name, path  string
	versionArgs string

	apply, diff, status, remove []string
	// diffExit is the exit code of a diff that finds a change.
	diffExit int
}

func allTools() []tool {
	return []tool{{
		name: berth, versionArgs: "version",
		apply:  []string{"apply bench -n $NS -f chart/templates/apps.yaml"},
		diff:   []string{"diff bench -n $NS -f chart/templates/apps.yaml"},
		status: []string{"status bench -n $NS"},
		remove: []string{"delete bench -n $NS"},
	}, {
		name: "kubectl", versionArgs: "version --client",
		apply: []string{"apply --server-side -n $NS -f chart/templates/apps.yaml", "rollout status deployment -n $NS"},
		diff:  []string{"diff --server-side -n $NS -f chart/templates/apps.yaml"}, diffExit: 1,
		status: []string{"get -n $NS -f chart/templates/apps.yaml"},
		remove: []string{"delete -n $NS -f chart/templates/apps.yaml"},
	}, {
		name: "helm", versionArgs: "version --short", // It has no diff without a plugin.
		apply:  []string{"upgrade --install bench ./chart -n $NS --wait --timeout 1h"},
		status: []string{"status bench -n $NS"},
		remove: []string{"uninstall bench -n $NS --wait --timeout 1h"},
	}, {
		name: "kapp", versionArgs: "version",
		apply:  []string{"deploy -a bench -n $NS -f chart/templates/apps.yaml --yes"},
		diff:   []string{"deploy -a bench -n $NS -f chart/templates/apps.yaml --diff-run --diff-changes"},
		status: []string{"inspect -a bench -n $NS"},
		remove: []string{"delete -a bench -n $NS --yes"},
	}, {
		name: "timoni", versionArgs: "--version",
		apply:  []string{"apply bench ./module -n $NS --timeout 1h"},
		diff:   []string{"apply bench ./module -n $NS --dry-run --diff --timeout 1h"},
		status: []string{"status bench -n $NS --timeout 1h"},
		remove: []string{"delete bench -n $NS --timeout 1h"},
	}}
}

func toolNames() []string {
	var names []string
	for _, t := range allTools() {
		names = append(names, t.name)
	}
	return names
}

func (t tool) commands(operation string) []string {
	switch operation {
	case opDiff:
		return t.diff
	case opStatus:
		return t.status
	case opDelete:
		return t.remove
	default:
		return t.apply
	}
}

func (t *tool) locate() error {
	path, err := exec.LookPath(cmp.Or(t.path, t.name))
	if err != nil {
		return err
	}
	t.path, err = filepath.Abs(path)
	return err
}

func (t tool) version(ctx context.Context) string {
	out, err := exec.CommandContext(ctx, t.path, strings.Fields(t.versionArgs)...).Output()
	if err != nil {
		return "version unknown (" + err.Error() + ")"
	}
	line, _, _ := strings.Cut(string(out), "\n")
	return line
}

// writeSources saves the set as a chart, whose one template is plain YAML, and
// as a timoni module.
func writeSources(dir string, set apps.Set) error {
	manifests := set.YAML()
	var objects []json.RawMessage
	for _, document := range strings.Split(manifests, "---\n")[1:] {
		object, err := yaml.YAMLToJSON([]byte(document))
		if err != nil {
			return err
		}
		objects = append(objects, object)
	}
	list, err := json.Marshal(objects)
	if err != nil {
		return err
	}
	for name, content := range map[string]string{
		"chart/Chart.yaml":          "{apiVersion: v2, name: bench, version: 1.0.0}\n",
		"chart/templates/apps.yaml": manifests,
		"module/cue.mod/module.cue": "module: \"bench.example/apps\"\nlanguage: version: \"v0.9.0\"\n",
		"module/values.cue":         "package main\nvalues: {}\n",
		"module/timoni.cue":         moduleEntry + "_objects: " + string(list) + "\n",
	} {
		path := filepath.Join(dir, name)
		if err := errors.Join(os.MkdirAll(filepath.Dir(path), 0o750), os.WriteFile(path, []byte(content), 0o600)); err != nil {
			return err
		}
	}
	return nil
}

const moduleEntry = `package main
values: {}
timoni: {
	apiVersion: "v1alpha1"
	instance: config: {
		metadata: name:      string @tag(name)
		metadata: namespace: string @tag(namespace)
		moduleVersion: string @tag(mv, var=moduleVersion)
		kubeVersion:   string @tag(kv, var=kubeVersion)
	}
	apply: all: [for o in _objects {o & {metadata: namespace: instance.config.metadata.namespace}}]
}
`
