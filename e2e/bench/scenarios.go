package main

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"golang.org/x/sync/errgroup"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"berth.dev/berth/e2e/apps"
)

const exitPending = 4

// solo measures berth where it has a target of its own and no peer beside it.
// The first error sticks, and later steps do nothing.
type solo struct {
	*bench

	berth string
	runs  int
	err   error
}

func scenarios() map[string]func(*solo, context.Context) {
	return map[string]func(*solo, context.Context){
		"commands":   (*solo).commands,
		"reaction":   (*solo).reaction,
		"idle":       (*solo).idle,
		"crowded":    (*solo).crowded,
		"namespaces": (*solo).namespaces,
		"floor":      (*solo).floor,
		"fleet":      (*solo).fleet,
		"why":        (*solo).why,
	}
}

func scenarioNames() []string { return slices.Sorted(maps.Keys(scenarios())) }

func (s settings) runScenarios(ctx context.Context) error {
	for _, name := range s.scenarios {
		err := onNewCluster(ctx, s.latencies[0], func(b *bench) error {
			fmt.Printf("\n### %s, %s round trip\n\n| Case | Result |\n|---|---|\n", name, s.latencies[0])
			m := &solo{bench: b, berth: s.berth, runs: s.runs, err: b.enterNewNamespace(ctx)}
			scenarios()[name](m, ctx)
			return m.err
		})
		if err != nil {
			return fmt.Errorf("%s: %w", name, err)
		}
	}
	return nil
}

func (m *solo) must(err error) { m.err = errors.Join(m.err, err) }

func (m *solo) write(name, content string) {
	path := filepath.Join(m.dir, name)
	m.must(errors.Join(os.MkdirAll(filepath.Dir(path), 0o750), os.WriteFile(path, []byte(content), 0o600)))
}

func (m *solo) run(ctx context.Context, command string, exit int) (s sample) {
	if m.err == nil {
		_, m.err = m.execute(ctx, m.berth, command, exit, &s)
		requests, err := m.audit.Next()
		s.requests = int64(len(requests))
		m.must(err)
	}
	return s
}

// show prints the median of each command. They run in turn, so that one may undo another.
func (m *solo) show(ctx context.Context, label string, commands ...string) {
	measured := results{}
	for range m.runs {
		for _, command := range commands {
			measured[cell{operation: command}] = append(measured[cell{operation: command}], m.run(ctx, command, 0))
		}
	}
	for _, command := range commands {
		if c := (cell{operation: command}); m.err == nil {
			fmt.Printf("| %s`%s` | %.3f s, %d requests |\n", label, command, median(measured.sorted(c, seconds)), measured[c][len(measured[c])-1].requests)
		}
	}
}

// commands times the commands and sources that the comparison leaves out.
func (m *solo) commands(ctx context.Context) {
	m.show(ctx, "", "version")
	for _, count := range []int{2, 200} {
		set, label := apps.Set{Count: count, NoPods: true}, fmt.Sprintf("%d objects: ", count*apps.ObjectsPerApp)
		m.must(errors.Join(m.enterNewNamespace(ctx), writeSources(m.dir, set)))
		m.write("chart/templates/kustomization.yaml", "resources: [apps.yaml]\n")
		m.write("bundle.cue", fmt.Sprintf(`bundle: {apiVersion: "v1alpha1", name: "b", instances: a: {module: url: "file://module", namespace: %q}}`, m.user.Namespace))
		m.write("plain.yaml", set.YAML())
		set.FirstImage = changedImage
		m.write("changed.yaml", set.YAML())
		m.show(ctx, label, "build a -f plain.yaml", "build a -k chart/templates", "build a ./module", "bundle build -f bundle.cue")
		m.run(ctx, "apply a -f plain.yaml", 0)
		m.show(ctx, label, "apply a -k chart/templates", "apply a -f changed.yaml", "rollback a", "history a", "inspect resources a", "list -A")
		m.run(ctx, "bundle apply -f bundle.cue --overwrite-ownership", 0)
		m.show(ctx, label, "bundle apply -f bundle.cue", "bundle status -f bundle.cue")
		if judged := m.run(ctx, "health -f plain.yaml", exitPending); m.err == nil {
			fmt.Printf("| %s`health -f plain.yaml` | %.3f s |\n", label, judged.elapsed.Seconds())
		}
	}
}

// reaction times from the write that makes an object ready to berth's exit.
func (m *solo) reaction(ctx context.Context) {
	m.reactionOf(ctx, "from ready to exit", func(name string) string { return "apply " + name + " -f lb.yaml" })
}

// why times the commands that need no inventory, on 10 objects and on 1,000.
func (m *solo) why(ctx context.Context) {
	for _, count := range []int{2, 200} {
		label := fmt.Sprintf("%d objects: ", count*apps.ObjectsPerApp)
		m.must(m.enterNewNamespace(ctx))
		m.write("apps.yaml", apps.Set{Count: count}.YAML())
		m.run(ctx, "apply a -f apps.yaml", 0)
		m.show(ctx, label, "why", "wait -l berth.dev/instance=a", "wait -f apps.yaml")
	}
	m.reactionOf(ctx, "`wait` on 1,000 objects, from the last one ready to exit", func(name string) string {
		m.run(ctx, "apply "+name+" -f lb.yaml --wait=false", 0)
		return "wait -f apps.yaml -f lb.yaml"
	})
}

// reactionOf times a command that waits for the load balancer in lb.yaml.
func (m *solo) reactionOf(ctx context.Context, label string, prepare func(name string) (command string)) {
	var delays []float64
	for i := range m.runs {
		name := fmt.Sprint("lb-", i)
		m.write("lb.yaml", fmt.Sprintf("{apiVersion: v1, kind: Service, metadata: {name: %s}, spec: {type: LoadBalancer, ports: [{port: 80}]}}", name))
		command, exited := prepare(name), make(chan error)
		go func() {
			_, err := m.execute(ctx, m.berth, command+" --timeout 20s", 0, &sample{})
			exited <- err
		}()
		time.Sleep(2500 * time.Millisecond)
		_, err := m.cluster.Client.CoreV1().Services(m.user.Namespace).Patch(ctx, name, types.MergePatchType,
			[]byte(`{"status": {"loadBalancer": {"ingress": [{"hostname": "lb.example"}]}}}`), metav1.PatchOptions{}, "status")
		ready := time.Now()
		m.must(errors.Join(err, <-exited))
		delays = append(delays, time.Since(ready).Seconds())
	}
	slices.Sort(delays)
	fmt.Printf("| %s | %.3f s |\n", label, median(delays))
}

// idle takes the cost of waiting as the difference between a short wait and a long one.
func (m *solo) idle(ctx context.Context) {
	m.write("apps.yaml", apps.Set{Count: 200, FirstImage: "registry.example/manual:1"}.YAML())
	m.run(ctx, "apply a -f apps.yaml --timeout 15s", exitPending)
	short, long := m.run(ctx, "apply a -f apps.yaml --timeout 3s", exitPending), m.run(ctx, "apply a -f apps.yaml --timeout 24s", exitPending)
	longer := (long.elapsed - short.elapsed).Seconds()
	fmt.Printf("| waiting for 1 of 1,000 objects | %.2f requests a second, %.1f%% of a core |\n",
		float64(long.requests-short.requests)/longer, 100*(long.cpu-short.cpu).Seconds()/longer)
}

// lifecycleOf times an install, an unchanged apply (spelt with --file), status and delete.
func (m *solo) lifecycleOf(ctx context.Context, label, file string) {
	m.show(ctx, label, "apply a -f "+file, "apply a --file "+file, "status a", "delete a")
}

// crowded compares a small instance in an empty namespace and among 10,000 foreign objects.
func (m *solo) crowded(ctx context.Context) {
	m.write("apps.yaml", apps.Set{Count: 2}.YAML())
	m.lifecycleOf(ctx, "alone: ", "apps.yaml")
	core := m.cluster.Client.CoreV1()
	m.must(concurrently(5000, func(i int) error {
		meta := metav1.ObjectMeta{Name: fmt.Sprint("foreign-", i)}
		_, first := core.ConfigMaps(m.user.Namespace).Create(ctx, &corev1.ConfigMap{ObjectMeta: meta}, metav1.CreateOptions{})
		_, second := core.Secrets(m.user.Namespace).Create(ctx, &corev1.Secret{ObjectMeta: meta}, metav1.CreateOptions{})
		return errors.Join(first, second)
	}))
	time.Sleep(2 * time.Second)
	m.lifecycleOf(ctx, "among 10,000: ", "apps.yaml")
}

// namespaces compares 1,000 objects in one namespace and in 200.
func (m *solo) namespaces(ctx context.Context) {
	m.write("one.yaml", apps.Set{Count: 200, NoPods: true}.YAML())
	m.lifecycleOf(ctx, "one namespace: ", "one.yaml")
	var spread strings.Builder
	for i := range 200 {
		namespace := fmt.Sprint(m.user.Namespace, "-", i)
		m.must(m.createNamespace(ctx, namespace))
		spread.WriteString(strings.ReplaceAll(apps.Set{Count: 1, NoPods: true}.YAML(), "\nmetadata:\n", "\nmetadata:\n  namespace: "+namespace+"\n"))
	}
	m.write("many.yaml", spread.String())
	time.Sleep(2 * time.Second)
	m.lifecycleOf(ctx, "200 namespaces: ", "many.yaml")
}

func concurrently(count int, do func(int) error) error {
	var group errgroup.Group
	group.SetLimit(100)
	for i := range count {
		group.Go(func() error { return do(i) })
	}
	return group.Wait()
}
