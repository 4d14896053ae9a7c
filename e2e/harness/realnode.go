package harness

import (
	"context"
	_ "embed"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"
	"syscall"
)

const (
	containerd = "containerd"
	kubelet    = "kubelet"

	// envIsolated holds the node's address, and only inside the namespaces.
	envIsolated = "BERTH_E2E_ISOLATED"
	realNodeIP  = "10.200.0.1"
)

//go:embed isolate.sh
var isolateScript string

// Isolate starts this program again in network, mount and pid namespaces of
// its own, which Options.RealNode needs. It returns nil only there. No network
// is within reach afterwards, so it builds the cluster's programs first.
func Isolate(ctx context.Context, progress io.Writer) error {
	if os.Getenv(envIsolated) != "" {
		return nil
	}
	if runtime.GOOS != "linux" || os.Geteuid() != 0 {
		return errors.New("a real node needs Linux and root")
	}
	programs, err := findNodePrograms()
	if err != nil {
		return err
	}
	if err := Prepare(ctx, progress); err != nil {
		return err
	}
	self, err := os.Executable()
	if err != nil {
		return err
	}
	args := []string{"unshare", "--net", "--mount", "--pid", "--fork", "--kill-child", "--mount-proc", "sh", "-c", isolateScript, "isolate", self}
	// A cluster outside the namespaces cannot be attached to.
	if err := os.Unsetenv(EnvCluster); err != nil {
		return err
	}
	return syscall.Exec(programs["unshare"], append(args, os.Args[1:]...), append(os.Environ(), envIsolated+"="+realNodeIP))
}

// findNodePrograms looks in EnvBin, on PATH and where distributions keep CNI
// plugins, and names all that are missing at once.
func findNodePrograms() (map[string]string, error) {
	dirs := append(filepath.SplitList(os.Getenv(EnvBin)), filepath.SplitList(os.Getenv("PATH"))...)
	dirs = append(dirs, "/usr/lib/cni", "/usr/libexec/cni", "/opt/cni/bin")
	paths := map[string]string{}
	var missing []string
	for _, name := range []string{kubelet, containerd, "ctr", "runc", "ptp", "busybox", "ip", "unshare"} {
		if paths[name] = lookIn(dirs, name); paths[name] == "" {
			missing = append(missing, name)
		}
	}
	if len(missing) > 0 {
		return nil, fmt.Errorf("a real node needs %s; `make test-node` installs them on Debian, and docs/testing.md lists the packages",
			strings.Join(missing, ", "))
	}
	return paths, nil
}

func (p *controlPlane) startRealNode(ctx context.Context, c *Cluster) error {
	programs, err := findNodePrograms()
	if err != nil {
		return err
	}
	err = p.writeFiles(map[string]string{
		"containerd.toml": fmt.Sprintf(containerdConfiguration, RealImage, filepath.Dir(programs["ptp"]), p.dir),
		"pods.conflist":   podNetwork,
		"kubelet.yaml":    kubeletConfiguration,
	})
	if err != nil {
		return err
	}
	archive := filepath.Join(p.dir, "image.tar")
	if err := writeImage(archive, programs["busybox"]); err != nil {
		return err
	}
	if err := p.group.start(containerd, programs[containerd], "--config=containerd.toml"); err != nil {
		return err
	}
	err = p.group.await(ctx, containerd, func(ctx context.Context) error {
		if out, err := exec.CommandContext(ctx, programs["ctr"], "--namespace=k8s.io", "images", "import", archive).CombinedOutput(); err != nil {
			return fmt.Errorf("import the image: %w: %s", err, out)
		}
		return nil
	})
	if err != nil {
		return err
	}
	err = p.group.start(kubelet, programs[kubelet], "--config=kubelet.yaml", "--kubeconfig="+adminKubeconfig,
		"--hostname-override="+NodeName, "--node-ip="+realNodeIP)
	if err != nil {
		return err
	}
	return p.group.await(ctx, kubelet, c.nodeReady)
}

// Cgroups are left alone, as they are the machine's. So limits are not enforced.
const containerdConfiguration = `
version = 2
[plugins."io.containerd.grpc.v1.cri"]
sandbox_image = %q
disable_cgroup = true
disable_apparmor = true
restrict_oom_score_adj = true
cni = {bin_dir = %q, conf_dir = %q}
`

const podNetwork = `{"cniVersion": "0.4.0", "name": "pods", "plugins": [
  {"type": "ptp", "ipam": {"type": "host-local", "subnet": "10.201.0.0/16", "routes": [{"dst": "0.0.0.0/0"}]}}
]}`

const kubeletConfiguration = `
apiVersion: kubelet.config.k8s.io/v1beta1
kind: KubeletConfiguration
authentication: {anonymous: {enabled: true}, webhook: {enabled: false}}
authorization: {mode: AlwaysAllow}
cgroupsPerQOS: false
enforceNodeAllocatable: []
failCgroupV1: false
failSwapOn: false
localStorageCapacityIsolation: false
makeIPTablesUtilChains: false
oomScoreAdj: 0
clusterDNS: [10.96.0.10]
resolvConf: ""
`
