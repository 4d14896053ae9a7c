package harness

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"runtime"
	"strings"
	"time"

	"github.com/rogpeppe/go-internal/lockedfile"
)

const (
	etcd              = "etcd"
	apiServer         = "kube-apiserver"
	controllerManager = "kube-controller-manager"
	scheduler         = "kube-scheduler"
	kwok              = "kwok"
)

func mainPackage(program string) string {
	switch program {
	case etcd:
		return "go.etcd.io/etcd/server/v3"
	case kwok:
		return "sigs.k8s.io/kwok/cmd/kwok"
	default:
		return "k8s.io/kubernetes/cmd/" + program
	}
}

// Prepare builds the programs that Start would, so that a first build, which
// takes minutes, does not count against a test's time limit.
func Prepare(ctx context.Context, progress io.Writer) error {
	_, err := findPrograms(ctx, progress, etcd, apiServer, controllerManager, scheduler, kwok)
	return err
}

// findPrograms maps each name to a path: from EnvBin if it is there, else
// from the cache, building it first if need be.
func findPrograms(ctx context.Context, progress io.Writer, names ...string) (map[string]string, error) {
	given := filepath.SplitList(os.Getenv(EnvBin))
	pins, err := readPins()
	if err != nil {
		return nil, err
	}
	paths, overridden := map[string]string{}, false
	var pinned []string
	for _, name := range names {
		if paths[name] = lookIn(given, name); paths[name] == "" {
			pinned = append(pinned, name)
		} else {
			overridden = true
			sayf(progress, "using %s", paths[name])
		}
	}
	// A misspelt directory must not pass for a run on another version.
	if len(given) > 0 && !overridden {
		return nil, fmt.Errorf("%s=%s holds none of %s; correct or unset it", EnvBin, os.Getenv(EnvBin), strings.Join(names, ", "))
	}
	for _, name := range pinned {
		if paths[name], err = pins.program(ctx, progress, name); err != nil {
			return nil, err
		}
	}
	return paths, nil
}

func lookIn(dirs []string, name string) string {
	for _, dir := range dirs {
		if path, err := filepath.Abs(filepath.Join(dir, name)); err == nil && exists(path) {
			return path
		}
	}
	return ""
}

func exists(path string) bool {
	_, err := os.Stat(path)
	return err == nil
}

// Root is the checkout that holds the working directory.
func Root() (string, error) {
	dir, err := os.Getwd()
	if err != nil {
		return "", err
	}
	for !exists(filepath.Join(dir, "e2e", "tools", "go.mod")) {
		if dir == filepath.Dir(dir) {
			return "", errors.New("e2e/tools/go.mod not found; run this inside berth's checkout")
		}
		dir = filepath.Dir(dir)
	}
	return dir, nil
}

// pins is the tools module, and the cache of the programs built from it.
type pins struct {
	module, cache string
	ldflags       string
}

func readPins() (pins, error) {
	root, err := Root()
	if err != nil {
		return pins{}, err
	}
	p := pins{module: filepath.Join(root, "e2e", "tools")}
	goMod, err := os.ReadFile(filepath.Join(p.module, "go.mod"))
	if err != nil {
		return pins{}, err
	}
	version := regexp.MustCompile(`\sk8s\.io/kubernetes (v(\d+)\.(\d+)\.\S+)`).FindSubmatch(goMod)
	if version == nil {
		return pins{}, fmt.Errorf("%s/go.mod does not require k8s.io/kubernetes", p.module)
	}
	// Kubernetes learns its version from the linker, and picks its features by it.
	p.ldflags = fmt.Sprintf("-s -w -X %[1]s.gitVersion=%[2]s -X %[1]s.gitMajor=%[3]s -X %[1]s.gitMinor=%[4]s",
		"k8s.io/component-base/version", version[1], version[2], version[3])
	cache, err := os.UserCacheDir()
	if err != nil {
		return pins{}, err
	}
	key := sha256.Sum256(append(goMod, p.ldflags+runtime.GOOS+runtime.GOARCH...))
	p.cache = filepath.Join(cache, "berth-e2e", fmt.Sprintf("%s-%x", version[1], key[:6]))
	return p, nil
}

func (p pins) program(ctx context.Context, progress io.Writer, name string) (string, error) {
	path := filepath.Join(p.cache, name)
	if exists(path) {
		return path, nil
	}
	if err := os.MkdirAll(p.cache, 0o750); err != nil {
		return "", err
	}
	defer showWork(progress, "building "+name+" (once; it is kept in "+p.cache+")")()
	unlock, err := lockedfile.MutexAt(path + ".lock").Lock()
	if err != nil {
		return "", err
	}
	defer unlock()
	if exists(path) { // Another process built it while we waited.
		return path, nil
	}
	if err := goBuild(ctx, p.module, "-ldflags", p.ldflags, "-o", path+".partial", mainPackage(name)); err != nil {
		return "", err
	}
	return path, os.Rename(path+".partial", path)
}

// BuildBerth compiles the checkout's berth into dir and returns its path.
func BuildBerth(ctx context.Context, dir string, flags ...string) (string, error) {
	root, err := Root()
	if err != nil {
		return "", err
	}
	path := filepath.Join(dir, "berth")
	return path, goBuild(ctx, root, append(flags, "-o", path, "./cmd/berth")...)
}

func goBuild(ctx context.Context, dir string, args ...string) error {
	cmd := exec.CommandContext(ctx, "go", append([]string{"build"}, args...)...)
	cmd.Dir = dir
	if out, err := cmd.CombinedOutput(); err != nil {
		return fmt.Errorf("build %s: %w\n%s", args[len(args)-1], err, out)
	}
	return nil
}

// showWork announces a slow step and gives signs of life until done is called.
func showWork(progress io.Writer, what string) (done func()) {
	sayf(progress, "%s", what)
	began, stop := time.Now(), make(chan struct{})
	go func() {
		for {
			select {
			case <-stop:
				return
			case <-time.After(20 * time.Second):
				sayf(progress, "  still at it after %s", time.Since(began).Round(time.Second))
			}
		}
	}()
	return func() { stop <- struct{}{} }
}
