package harness

import (
	"context"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"syscall"
	"time"
)

// startLimit is generous because a loaded machine starts programs slowly; one
// that exits is noticed at once.
const startLimit = 3 * time.Minute

// processGroup runs programs that cannot outlive this process. The group's
// leader is a shell that waits for a pipe from us to close, which the kernel
// does even after SIGKILL, and then removes the state and kills the group.
type processGroup struct {
	dir      string
	leader   *exec.Cmd
	lifeline io.Closer

	mu      sync.Mutex
	running map[string]*process
}

type process struct {
	cmd    *exec.Cmd
	exited chan struct{}
}

func newProcessGroup(dir string) (*processGroup, error) {
	leader := exec.Command("sh", "-c", `read -r _; rm -rf "$0"; kill -s KILL 0`, dir)
	leader.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	lifeline, err := leader.StdinPipe()
	if err != nil {
		return nil, err
	}
	if err := leader.Start(); err != nil {
		return nil, err
	}
	return &processGroup{dir: dir, leader: leader, lifeline: lifeline, running: map[string]*process{}}, nil
}

func (g *processGroup) start(name, path string, args ...string) error {
	g.mu.Lock()
	defer g.mu.Unlock()
	if g.running[name] != nil {
		return fmt.Errorf("%s is already running", name)
	}
	log, err := os.OpenFile(g.logPath(name), os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o600)
	if err != nil {
		return err
	}
	defer log.Close()
	cmd := exec.Command(path, args...)
	cmd.Dir, cmd.Stdout, cmd.Stderr = g.dir, log, log
	// Nothing of the user's gets in: no KUBECONFIG, ~/.kube, proxy or ETCD_*.
	cmd.Env = []string{"HOME=" + g.dir, "PATH=" + os.Getenv("PATH"), "GOGC=200"}
	cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true, Pgid: g.leader.Process.Pid}
	if err := cmd.Start(); err != nil {
		return fmt.Errorf("start %s: %w", name, err)
	}
	p := &process{cmd: cmd, exited: make(chan struct{})}
	g.running[name] = p
	go func() {
		_ = cmd.Wait() // await reports an exit, with the log.
		close(p.exited)
	}()
	return nil
}

func (g *processGroup) kill(name string) {
	g.mu.Lock()
	defer g.mu.Unlock()
	if p := g.running[name]; p != nil {
		p.kill()
		delete(g.running, name)
	}
}

func (p *process) kill() {
	_ = p.cmd.Process.Kill() // It fails only if the process has ended.
	<-p.exited
}

func (g *processGroup) stop() {
	g.mu.Lock()
	defer g.mu.Unlock()
	for _, p := range g.running {
		p.kill()
	}
	clear(g.running)
	_ = g.lifeline.Close()
	_ = g.leader.Wait() // It ends by its own signal.
}

// await polls check until it passes. It gives up when any program exits, and
// blames the named one when time runs out.
func (g *processGroup) await(ctx context.Context, name string, check func(context.Context) error) error {
	ctx, cancel := context.WithTimeout(ctx, startLimit)
	defer cancel()
	for {
		err := check(ctx)
		if err == nil {
			return nil
		}
		if err := g.firstExit(); err != nil {
			return err
		}
		select {
		case <-ctx.Done():
			return fmt.Errorf("%s is not ready: %w; its log ends:\n%s", name, err, g.logTail(name))
		case <-time.After(100 * time.Millisecond):
		}
	}
}

func (g *processGroup) firstExit() error {
	g.mu.Lock()
	defer g.mu.Unlock()
	for name, p := range g.running {
		select {
		case <-p.exited:
			return fmt.Errorf("%s ended (%s); its log ends:\n%s", name, p.cmd.ProcessState, g.logTail(name))
		default:
		}
	}
	return nil
}

func (g *processGroup) logPath(name string) string { return filepath.Join(g.dir, name+".log") }

func (g *processGroup) logTail(name string) string {
	data, err := os.ReadFile(g.logPath(name))
	if err != nil {
		return err.Error()
	}
	lines := strings.Split(strings.TrimSpace(string(data)), "\n")
	return strings.Join(lines[max(0, len(lines)-15):], "\n")
}
