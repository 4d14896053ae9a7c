package main

import (
	"bytes"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"berth.dev/berth/e2e/apps"
	"berth.dev/berth/e2e/harness"
	"berth.dev/berth/e2e/proxy"
)

const changedImage = "registry.example/app:2"

// bench is one case's cluster, and the link that every tool reaches it by.
type bench struct {
	cluster *harness.Cluster
	link    *proxy.Delay
	user    harness.User
	audit   *harness.Audit
	// dir is the tools' home and working directory.
	dir string
}

// onNewCluster gives each case a cluster of its own, so that none inherits a full etcd.
func onNewCluster(ctx context.Context, latency time.Duration, measure func(*bench) error) (err error) {
	cluster, err := harness.StartOrAttach(ctx, harness.Options{Progress: os.Stderr})
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, cluster.Stop()) }()
	link, err := proxy.NewDelay(strings.TrimPrefix(cluster.Admin.Host, "https://"), latency)
	if err != nil {
		return err
	}
	defer link.Close()
	b := &bench{cluster: cluster, link: link}
	if err := b.admitUser(ctx); err != nil {
		return err
	}
	return measure(b)
}

func (b *bench) compare(ctx context.Context, s settings, tools []tool, objects int) (results, error) {
	for _, t := range tools {
		fmt.Fprintf(os.Stderr, "warming up %s\n", t.name)
		if err := b.lifecycle(ctx, t, apps.Set{Count: 1}, nil, results{}); err != nil {
			return nil, err
		}
	}
	measured := results{}
	set := apps.Set{Count: objects / apps.ObjectsPerApp, NoPods: s.noPods}
	// The tools take turns, so that a slow spell of the machine hits them all.
	for run := range s.runs {
		for _, t := range tools {
			fmt.Fprintf(os.Stderr, "run %d of %d: %s\n", run+1, s.runs, t.name)
			if err := b.lifecycle(ctx, t, set, s.operations, measured); err != nil {
				return nil, err
			}
		}
	}
	return measured, nil
}

func uniqueName() string { return "bench-" + strings.ToLower(rand.Text()[:8]) }

func (b *bench) admitUser(ctx context.Context) (err error) {
	if b.dir, err = os.MkdirTemp(b.cluster.Dir, "bench-"); err != nil {
		return err
	}
	if b.user, err = b.cluster.NewUser(ctx, uniqueName()); err != nil {
		return err
	}
	b.user.Server = "https://" + b.link.Addr()
	if b.audit, err = b.cluster.Audit(b.user.Name); err != nil {
		return err
	}
	return b.cluster.MakeAdmin(ctx, b.user)
}

func (b *bench) createNamespace(ctx context.Context, name string) error {
	_, err := b.cluster.Client.CoreV1().Namespaces().Create(ctx, &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: name}}, metav1.CreateOptions{})
	return err
}

func (b *bench) enterNewNamespace(ctx context.Context) error {
	b.user.Namespace = uniqueName()
	return errors.Join(b.createNamespace(ctx, b.user.Namespace), b.user.WriteKubeconfig(filepath.Join(b.dir, "kubeconfig")))
}

// lifecycle takes the set from install to delete in a new namespace, and
// records the wanted operations.
func (b *bench) lifecycle(ctx context.Context, t tool, set apps.Set, wanted []string, into results) error {
	if err := b.enterNewNamespace(ctx); err != nil {
		return err
	}
	for _, operation := range operations() {
		record := slices.Contains(wanted, operation)
		if t.commands(operation) == nil || (!record && operation != opInstall && operation != opDelete) {
			continue
		}
		if operation == opChange {
			set.FirstImage = changedImage
		}
		measured, err := b.step(ctx, t, operation, set)
		if err != nil {
			return fmt.Errorf("%s, %s: %w", t.name, operation, err)
		}
		if record {
			into[cell{operation, t.name}] = append(into[cell{operation, t.name}], measured)
		}
	}
	return nil
}

// step measures one operation, after which set must be what is live.
func (b *bench) step(ctx context.Context, t tool, operation string, set apps.Set) (sample, error) {
	source := set
	if operation == opDiff {
		source.FirstImage = changedImage
	}
	if err := writeSources(b.dir, source); err != nil {
		return sample{}, err
	}
	var s sample
	carried := b.link.Bytes()
	for _, command := range t.commands(operation) {
		exit := 0
		if operation == opDiff {
			exit = t.diffExit
		}
		output, err := b.execute(ctx, t.path, command, exit, &s)
		if err != nil {
			return sample{}, err
		}
		if operation == opDiff && !strings.Contains(output, changedImage) {
			return sample{}, fmt.Errorf("%s does not show the new image:\n%s", command, output)
		}
	}
	s.bytes = b.link.Bytes() - carried
	if err := b.verify(ctx, operation, set); err != nil {
		return sample{}, err
	}
	requests, err := b.audit.Next()
	s.requests = int64(len(requests))
	return s, errors.Join(err, b.settle(ctx, operation, set))
}

// execute runs one command, which must end with the given code, and adds its cost to s.
func (b *bench) execute(ctx context.Context, program, command string, exit int, s *sample) (string, error) {
	cmd := exec.CommandContext(ctx, program, strings.Fields(strings.ReplaceAll(command, "$NS", b.user.Namespace))...)
	var output bytes.Buffer
	cmd.Dir, cmd.Stdout, cmd.Stderr = b.dir, &output, &output
	cmd.Env = []string{"HOME=" + b.dir, "KUBECONFIG=" + filepath.Join(b.dir, "kubeconfig"), "PATH=" + os.Getenv("PATH")}
	began := time.Now()
	if err := cmd.Start(); err != nil {
		return "", err
	}
	peak := watchMemory(cmd.Process.Pid)
	_ = cmd.Wait() // Judged by the exit code below.
	s.elapsed += time.Since(began)
	s.memory = max(s.memory, peak())
	s.cpu += cmd.ProcessState.UserTime() + cmd.ProcessState.SystemTime()
	if cmd.ProcessState.ExitCode() != exit {
		return "", fmt.Errorf("%s: %s\n%s", cmd, cmd.ProcessState, &output)
	}
	return output.String(), nil
}

// watchMemory follows a process's peak resident size, in bytes, on Linux. The
// figure in rusage will not do: a child inherits its parent's peak.
func watchMemory(pid int) (peak func() int64) {
	stop, result := make(chan struct{}), make(chan int64)
	go func() {
		var kibibytes int64
		for {
			status, _ := os.ReadFile(fmt.Sprintf("/proc/%d/status", pid))
			if _, rest, ok := strings.Cut(string(status), "VmHWM:"); ok {
				_, _ = fmt.Sscan(rest, &kibibytes)
			}
			select {
			case <-stop:
				result <- kibibytes << 10
				return
			case <-time.After(10 * time.Millisecond):
			}
		}
	}()
	return func() int64 {
		close(stop)
		return <-result
	}
}
