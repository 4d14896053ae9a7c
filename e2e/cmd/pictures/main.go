// Command pictures draws the README's pictures from a real run of berth in a
// terminal. The node is simulated, and with it the container's log.
package main

import (
	"context"
	_ "embed" // For the manifests.
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"

	"k8s.io/client-go/tools/clientcmd"

	"berth.dev/berth/e2e/apps"
	"berth.dev/berth/e2e/harness"
	"berth.dev/berth/e2e/proxy"
	"berth.dev/berth/e2e/terminal"
)

const (
	command = "apply shop -n prod -f deploy/ --grace 10s"
	log     = "shop 1.4.0 starting\nfatal: DATABASE_URL is not set\n"
	columns = 104
	rows    = 30
)

//go:embed shop.yaml
var blockers string

func main() { harness.Main(run) }

func run(ctx context.Context) (err error) {
	cluster, err := harness.StartOrAttach(ctx, harness.Options{Progress: os.Stderr})
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, cluster.Stop()) }()
	dir, err := os.MkdirTemp(cluster.Dir, "pictures-")
	if err != nil {
		return err
	}
	link, err := connect(cluster, filepath.Join(dir, "kubeconfig"))
	if err != nil {
		return err
	}
	defer link.Close()
	berth, err := harness.BuildBerth(ctx, dir)
	if err != nil {
		return err
	}
	manifests := []byte(blockers + apps.Set{Count: 4}.YAML())
	if err := errors.Join(os.Mkdir(filepath.Join(dir, "deploy"), 0o750), os.WriteFile(filepath.Join(dir, "deploy", "shop.yaml"), manifests, 0o600)); err != nil {
		return err
	}
	cmd := exec.CommandContext(ctx, berth, strings.Fields(command)...)
	cmd.Dir, cmd.Env = dir, []string{"KUBECONFIG=kubeconfig", "HOME=" + dir, "TERM=xterm-256color"}
	return record(ctx, cmd)
}

// connect writes a kubeconfig for a link to the cluster that supplies the log.
func connect(cluster *harness.Cluster, kubeconfig string) (*proxy.Faulty, error) {
	config, err := clientcmd.BuildConfigFromFlags("", cluster.Kubeconfig())
	if err != nil {
		return nil, err
	}
	cert, err := cluster.Certificate()
	if err != nil {
		return nil, err
	}
	link, err := proxy.NewFaulty(config.Host, config.CAData, cert, proxy.Logs(log))
	if err != nil {
		return nil, err
	}
	return link, harness.Access{Server: link.URL(), CA: config.CAData, Token: config.BearerToken}.WriteKubeconfig(kubeconfig)
}

func record(ctx context.Context, cmd *exec.Cmd) error {
	root, err := harness.Root()
	if err != nil {
		return err
	}
	session, err := terminal.Start(cmd, columns, rows)
	if err != nil {
		return err
	}
	live, err := session.Await(ctx, `(?s)waiting.*2 pending, 20 ready.*DATABASE_URL`)
	if err != nil {
		return err
	}
	const exitFailed = 3
	if code := session.Wait(); code != exitFailed {
		return fmt.Errorf("berth exited with %d, not %d:\n%s", code, exitFailed, session.Screen())
	}
	images := filepath.Join(root, "docs", "images")
	return errors.Join(
		os.WriteFile(filepath.Join(images, "live.svg"), picture("berth "+command, live), 0o644),
		os.WriteFile(filepath.Join(images, "report.svg"), picture("berth "+command, session.Screen()), 0o644))
}
