// Package harness runs a throwaway Kubernetes on loopback: a real etcd, API
// server, controller manager and scheduler, with KWOK or a real kubelet as the
// node. It reads no kubeconfig but those it wrote, and its processes end with
// the program that started them, however that ends. It needs Linux or macOS.
//
// On the simulated node a word in a container's image name decides its fate:
//
//	missing, broken   ErrImagePull, then ImagePullBackOff
//	crash             exits 1; CrashLoopBackOff if it may restart
//	fail              exits 3; CrashLoopBackOff if it may restart
//	manual            nothing happens: the test writes the pod's status
//	anything else     ready; then completes, unless restartPolicy is Always
package harness

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"

	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"
)

// The environment variables that steer the harness.
const (
	// EnvBin names directories, separated as in PATH, whose programs are used
	// in place of the pinned ones.
	EnvBin = "BERTH_E2E_BIN"
	// EnvCluster names the state directory of a running cluster to attach to.
	EnvCluster = "BERTH_E2E_CLUSTER"
)

// Options say what kind of cluster to start.
type Options struct {
	// Progress receives a line for each slow step. Nil is silent.
	Progress io.Writer
	// APIServerFlags are added to the API server's own, and override them.
	APIServerFlags []string
	// RealNode runs containers with a kubelet and containerd. Call Isolate
	// first, and start only one such cluster.
	RealNode bool
}

// Cluster is a running cluster.
type Cluster struct {
	// Dir holds the kubeconfigs, the audit log and each program's log.
	Dir string
	// Admin is a member of system:masters, with no client-side rate limit.
	// Its requests are not audited.
	Admin *rest.Config
	// Client and Dynamic act as Admin.
	Client  kubernetes.Interface
	Dynamic dynamic.Interface

	plane *controlPlane // nil when attached
}

// Start builds the programs that are not cached yet, starts a cluster and
// returns once it can run a pod. ctx bounds the start, not the cluster's life.
func Start(ctx context.Context, opts Options) (*Cluster, error) {
	if opts.Progress == nil {
		opts.Progress = io.Discard
	}
	if opts.RealNode && os.Getenv(envIsolated) == "" {
		return nil, errors.New("a real node would change this machine; call Isolate first")
	}
	plane, err := newControlPlane(ctx, opts)
	if err != nil {
		return nil, err
	}
	c, err := plane.start(ctx)
	if err != nil {
		return nil, errors.Join(fmt.Errorf("start the cluster: %w", err), plane.stop())
	}
	return c, nil
}

// Attach connects to the cluster that another process runs in dir.
func Attach(ctx context.Context, dir string) (*Cluster, error) {
	c, err := connect(dir)
	if err == nil {
		err = c.ready(ctx)
	}
	if err != nil {
		return nil, fmt.Errorf("no cluster runs in %s; start one with `make cluster`, or unset %s: %w", dir, EnvCluster, err)
	}
	return c, nil
}

// StartOrAttach attaches to the cluster that EnvCluster names, and starts one
// if it names none.
func StartOrAttach(ctx context.Context, opts Options) (*Cluster, error) {
	if dir := os.Getenv(EnvCluster); dir != "" {
		return Attach(ctx, dir)
	}
	return Start(ctx, opts)
}

func connect(dir string) (*Cluster, error) {
	data, err := os.ReadFile(filepath.Join(dir, adminKubeconfig))
	if err != nil {
		return nil, err
	}
	admin, err := clientcmd.RESTConfigFromKubeConfig(data)
	if err != nil {
		return nil, err
	}
	admin.QPS = -1
	admin.WarningHandler = rest.NoWarnings{}
	c := &Cluster{Dir: dir, Admin: admin}
	if c.Client, err = kubernetes.NewForConfig(admin); err != nil {
		return nil, err
	}
	if c.Dynamic, err = dynamic.NewForConfig(admin); err != nil {
		return nil, err
	}
	return c, nil
}

func (c *Cluster) ready(ctx context.Context) error {
	return c.Client.Discovery().RESTClient().Get().AbsPath("/readyz").MaxRetries(0).Do(ctx).Error()
}

// Kubeconfig is the path of the kubeconfig of the user Deployer.
func (c *Cluster) Kubeconfig() string { return filepath.Join(c.Dir, deployerKubeconfig) }

// Attached reports whether another process runs the cluster.
func (c *Cluster) Attached() bool { return c.plane == nil }

// Stop ends the cluster's processes and removes its state. It leaves a cluster
// that was only attached to as it is.
func (c *Cluster) Stop() error {
	if c.Attached() {
		return nil
	}
	return c.plane.stop()
}

var errAttached = errors.New("the API server belongs to another process; start a private cluster")

// StopAPIServer kills the API server and leaves the rest running.
func (c *Cluster) StopAPIServer() error {
	if c.Attached() {
		return errAttached
	}
	c.plane.group.kill(apiServer)
	return nil
}

// StartAPIServer brings a stopped API server back on the same port, and
// returns once it is ready.
func (c *Cluster) StartAPIServer(ctx context.Context) error {
	if c.Attached() {
		return errAttached
	}
	return c.plane.startAPIServer(ctx, c)
}
