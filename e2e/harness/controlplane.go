package harness

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	mathrand "math/rand/v2"
	"net"
	"os"
	"path/filepath"
	"strconv"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

const (
	loopback           = "127.0.0.1"
	adminKubeconfig    = "admin.kubeconfig"
	deployerKubeconfig = "kubeconfig"
)

// controlPlane is the part of a cluster that only the process that started it has.
type controlPlane struct {
	opts     Options
	dir      string
	programs map[string]string
	group    *processGroup
	gateway  io.Closer

	apiPort, etcdPort, peerPort, nodePort int
}

func newControlPlane(ctx context.Context, opts Options) (*controlPlane, error) {
	programs, err := findPrograms(ctx, opts.Progress, etcd, apiServer, controllerManager, scheduler, kwok)
	if err != nil {
		return nil, err
	}
	p := &controlPlane{opts: opts, programs: programs}
	if err := choosePorts(ctx, &p.apiPort, &p.etcdPort, &p.peerPort, &p.nodePort); err != nil {
		return nil, err
	}
	if p.dir, err = os.MkdirTemp("", "berth-cluster-"); err != nil {
		return nil, err
	}
	if p.group, err = newProcessGroup(p.dir); err != nil {
		return nil, errors.Join(err, os.RemoveAll(p.dir))
	}
	return p, nil
}

func (p *controlPlane) start(ctx context.Context) (*Cluster, error) {
	began := time.Now()
	sayf(p.opts.Progress, "starting etcd, the API server, the controllers, the scheduler and a node")
	if err := p.writeConfiguration(); err != nil {
		return nil, err
	}
	c, err := connect(p.dir)
	if err != nil {
		return nil, err
	}
	c.plane = p
	startNode := p.startSimulatedNode
	if p.opts.RealNode {
		startNode = p.startRealNode
	}
	steps := []func(context.Context, *Cluster) error{
		p.openGateway, p.startEtcd, p.startAPIServer, p.startControllers, startNode, p.admitUsers,
	}
	for _, step := range steps {
		if err := step(ctx, c); err != nil {
			return nil, err
		}
	}
	sayf(p.opts.Progress, "the cluster is up after %s", time.Since(began).Round(100*time.Millisecond))
	return c, nil
}

func (p *controlPlane) stop() error {
	p.group.stop()
	var err error
	if p.gateway != nil {
		err = p.gateway.Close()
	}
	return errors.Join(err, os.RemoveAll(p.dir))
}

func (p *controlPlane) run(program string, args ...string) error {
	return p.group.start(program, p.programs[program], args...)
}

func (p *controlPlane) writeConfiguration() error {
	keys, err := newKeys()
	if err != nil {
		return err
	}
	admin := Access{Server: "https://" + address(p.apiPort), CA: keys.cert, Token: rand.Text()}
	deployer := admin
	deployer.Token = rand.Text()
	return errors.Join(
		admin.WriteKubeconfig(filepath.Join(p.dir, adminKubeconfig)),
		deployer.WriteKubeconfig(filepath.Join(p.dir, deployerKubeconfig)),
		p.writeFiles(map[string]string{
			certFile:      string(keys.cert),
			keyFile:       string(keys.key),
			"sa.key":      string(keys.serviceAccounts),
			"tokens.csv":  fmt.Sprintf("%s,admin,1,system:masters\n%s,%s,2\n", admin.Token, deployer.Token, Deployer),
			"audit.yaml":  auditPolicy,
			"egress.yaml": egressConfiguration,
		}),
	)
}

func (p *controlPlane) writeFiles(files map[string]string) error {
	for name, content := range files {
		if err := os.WriteFile(filepath.Join(p.dir, name), []byte(content), 0o600); err != nil {
			return err
		}
	}
	return nil
}

func (p *controlPlane) startEtcd(ctx context.Context, _ *Cluster) error {
	client, peer := "http://"+address(p.etcdPort), "http://"+address(p.peerPort)
	err := p.run(etcd, "--data-dir=etcd", "--unsafe-no-fsync", "--log-level=warn", "--quota-backend-bytes=8589934592",
		"--listen-client-urls="+client, "--advertise-client-urls="+client,
		"--listen-peer-urls="+peer, "--initial-advertise-peer-urls="+peer, "--initial-cluster=default="+peer)
	if err != nil {
		return err
	}
	// An API server that finds the port closed backs off for a second.
	return p.group.await(ctx, etcd, func(ctx context.Context) error {
		conn, err := new(net.Dialer).DialContext(ctx, "tcp", address(p.etcdPort))
		if err != nil {
			return err
		}
		return conn.Close()
	})
}

func (p *controlPlane) startAPIServer(ctx context.Context, c *Cluster) error {
	flags := []string{
		"--etcd-servers=http://" + address(p.etcdPort),
		"--bind-address=" + loopback, "--advertise-address=" + loopback, "--secure-port=" + strconv.Itoa(p.apiPort),
		"--endpoint-reconciler-type=none", // Endpoints may not hold a loopback address.
		"--tls-cert-file=" + certFile, "--tls-private-key-file=" + keyFile,
		"--token-auth-file=tokens.csv", "--authorization-mode=RBAC",
		"--service-account-key-file=sa.key", "--service-account-signing-key-file=sa.key",
		"--service-account-issuer=https://kubernetes.default.svc",
		"--service-cluster-ip-range=10.96.0.0/16", "--allow-privileged",
		"--kubelet-preferred-address-types=InternalIP",
		"--disable-admission-plugins=TaintNodesByCondition", // Nothing would lift the taint; see startControllers.
		"--audit-policy-file=audit.yaml", "--audit-log-path=" + auditLog,
		"--audit-log-maxsize=1000000", // In megabytes: readers keep offsets, so the log must not rotate.
	}
	if p.opts.RealNode {
		flags = append(flags, "--enable-aggregator-routing") // No kube-proxy serves cluster IPs.
	} else {
		flags = append(flags, "--egress-selector-config-file=egress.yaml")
	}
	if err := p.run(apiServer, append(flags, p.opts.APIServerFlags...)...); err != nil {
		return err
	}
	return p.group.await(ctx, apiServer, c.ready)
}

func (p *controlPlane) startControllers(context.Context, *Cluster) error {
	common := func(more ...string) []string {
		return append(more, "--kubeconfig="+adminKubeconfig, "--leader-elect=false", "--secure-port=0",
			"--kube-api-qps=500", "--kube-api-burst=1000")
	}
	return errors.Join(
		// Without the node lifecycle controller the node needs no heartbeat,
		// and a starved machine cannot turn it and its pods unready.
		p.run(controllerManager, common("--controllers=*,-nodelifecycle",
			"--service-account-private-key-file=sa.key", "--root-ca-file="+certFile)...),
		p.run(scheduler, common()...),
	)
}

func (p *controlPlane) admitUsers(ctx context.Context, c *Cluster) error {
	if err := c.prepareUsers(ctx); err != nil {
		return err
	}
	// No pod is admitted to a namespace before its default account exists.
	return p.group.await(ctx, controllerManager, func(ctx context.Context) error {
		_, err := c.Client.CoreV1().ServiceAccounts(metav1.NamespaceDefault).Get(ctx, "default", metav1.GetOptions{})
		return err
	})
}

// choosePorts picks free ports below the kernel's ephemeral range, where no
// outgoing connection can take one before its program starts or restarts.
func choosePorts(ctx context.Context, ports ...*int) error {
	const first, count, attempts = 15000, 15000, 100
	var err error
	for range attempts {
		port := first + mathrand.IntN(count)
		var listener net.Listener
		if listener, err = new(net.ListenConfig).Listen(ctx, "tcp", address(port)); err != nil {
			continue
		}
		defer listener.Close() // Held until all are chosen, so that they differ.
		*ports[0] = port
		if ports = ports[1:]; len(ports) == 0 {
			return nil
		}
	}
	return fmt.Errorf("find a free port on %s: %w", loopback, err)
}

func address(port int) string { return net.JoinHostPort(loopback, strconv.Itoa(port)) }

func sayf(w io.Writer, format string, args ...any) {
	_, _ = fmt.Fprintf(w, "cluster: "+format+"\n", args...)
}
