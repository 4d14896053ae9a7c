package rig

import (
	"context"
	"crypto/rand"
	"errors"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"berth.dev/berth/e2e/harness"
	"berth.dev/berth/e2e/proxy"
)

// Patience bounds every wait. It is far above what a sound run needs, so that
// a busy machine fails no test.
const Patience = 2 * time.Minute

// Env is one test's corner of a cluster.
type Env struct {
	Cluster *harness.Cluster
	// Namespace exists, and is the kubeconfig's default. It is unique, so it
	// also makes a good prefix for cluster-wide names and API groups.
	Namespace string
	// User is who berth runs as. The helpers act as the cluster's admin.
	User harness.User
	// Dir is berth's working directory.
	Dir        string
	Kubeconfig string
	// Vars is berth's whole environment. Tests may append to it.
	Vars []string

	t       testing.TB
	berth   string
	cluster *cluster
	audit   *harness.Audit
}

// Option changes how an Env is set up.
type Option func(*settings)

type settings struct {
	restricted bool
	rules      []rbacv1.PolicyRule
	private    *harness.Options
}

// WithRole gives the user only these rights, and only in its namespace.
// Without it the user may do anything.
func WithRole(rules ...rbacv1.PolicyRule) Option {
	return func(s *settings) { s.restricted, s.rules = true, rules }
}

// WithPrivateCluster gives the test a cluster of its own, at the cost of some
// seconds, so that it may disturb the whole server.
func WithPrivateCluster(apiServerFlags ...string) Option {
	return func(s *settings) { s.private = &harness.Options{APIServerFlags: apiServerFlags} }
}

// New sets up a namespace and a user for the test.
func (s *Suite) New(t testing.TB, options ...Option) *Env {
	t.Helper()
	s.sources.Do(func() { noteSources(t) })
	var set settings
	for _, option := range options {
		option(&set)
	}
	home := t.TempDir()
	e := &Env{
		t: t, berth: s.berth, cluster: s.cluster,
		Namespace: uniqueName(t.Name()), Dir: t.TempDir(), Kubeconfig: filepath.Join(home, "kubeconfig"),
	}
	e.Vars = []string{
		"HOME=" + home, "KUBECONFIG=" + e.Kubeconfig, "PATH=" + os.Getenv("PATH"),
		"GORACE=atexit_sleep_ms=0 halt_on_error=1", // By default every exit waits a second.
	}
	if set.private != nil {
		private, err := harness.Start(t.Context(), *set.private)
		e.must(err)
		t.Cleanup(func() { e.must(private.Stop()) })
		e.cluster = newCluster(private)
	}
	e.Cluster = e.cluster.Cluster
	e.createNamespace()
	e.createUser(set)
	return e
}

func uniqueName(test string) string {
	name := strings.ToLower(strings.TrimPrefix(test, "Test"))
	name = regexp.MustCompile(`[^a-z0-9]+`).ReplaceAllString(name, "-")
	return "t" + strings.ToLower(rand.Text()[:6]) + "-" + strings.Trim(name[:min(len(name), 24)], "-")
}

func (e *Env) createNamespace() {
	e.t.Helper()
	ctx, core := e.t.Context(), e.Cluster.Client.CoreV1()
	_, err := core.Namespaces().Create(ctx, &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: e.Namespace}}, metav1.CreateOptions{})
	e.must(err)
	// Emptying a namespace is hard work, wasted on a cluster that is about to go.
	if e.Cluster.Attached() {
		e.t.Cleanup(func() {
			if e.t.Failed() {
				e.t.Logf("namespace %s is kept for a look", e.Namespace)
				return
			}
			_ = core.Namespaces().Delete(context.WithoutCancel(ctx), e.Namespace, metav1.DeleteOptions{})
		})
	}
	e.Await("serviceaccount/default")
}

func (e *Env) createUser(set settings) {
	e.t.Helper()
	var err error
	e.User, err = e.Cluster.NewUser(e.t.Context(), e.Namespace)
	e.must(err)
	e.User.Namespace = e.Namespace
	if set.restricted {
		e.Grant(e.Namespace, set.rules...)
	} else {
		e.must(e.Cluster.MakeAdmin(e.t.Context(), e.User))
	}
	e.must(e.User.WriteKubeconfig(e.Kubeconfig))
	e.audit, err = e.Cluster.Audit(e.User.Name)
	e.must(err)
}

// Rule builds a policy rule from lists separated by commas, as in
// Rule("get,list", ",apps", "pods,deployments"). The core group is empty.
func Rule(verbs, groups, resources string) rbacv1.PolicyRule {
	return rbacv1.PolicyRule{
		Verbs: strings.Split(verbs, ","), APIGroups: strings.Split(groups, ","), Resources: strings.Split(resources, ","),
	}
}

// Grant adds to the user's rights in a namespace, or everywhere if that is empty.
func (e *Env) Grant(namespace string, rules ...rbacv1.PolicyRule) {
	e.t.Helper()
	e.must(e.Cluster.Grant(e.t.Context(), e.User, namespace, rules...))
}

// GrantView gives the user what Kubernetes' view role allows, in a namespace or everywhere if that is empty.
func (e *Env) GrantView(namespace string) {
	e.t.Helper()
	e.Eventually(func() error {
		view, err := e.Cluster.Client.RbacV1().ClusterRoles().Get(e.t.Context(), "view", metav1.GetOptions{})
		if err != nil || len(view.Rules) == 0 {
			return errors.Join(err, errors.New("the view role has not been aggregated"))
		}
		return e.Cluster.Grant(e.t.Context(), e.User, namespace, view.Rules...)
	})
}

// In returns an Env whose object helpers work in another namespace.
func (e *Env) In(namespace string) *Env {
	other := *e
	other.Namespace = namespace
	return &other
}

// Write saves a file under Dir, with $NS replaced by the namespace, and returns its path.
func (e *Env) Write(name, content string) string {
	e.t.Helper()
	path := filepath.Join(e.Dir, name)
	e.must(os.MkdirAll(filepath.Dir(path), 0o750))
	e.must(os.WriteFile(path, []byte(e.expand(content)), 0o600))
	return path
}

func (e *Env) expand(text string) string { return strings.ReplaceAll(text, "$NS", e.Namespace) }

// Requests returns what the user has sent to the API server since the last call.
func (e *Env) Requests() harness.Requests {
	e.t.Helper()
	requests, err := e.audit.Next()
	e.must(err)
	return requests
}

// Faults sends later runs of berth through a proxy that asks hook about each request.
func (e *Env) Faults(hook proxy.Hook) *proxy.Faulty {
	e.t.Helper()
	cert, err := e.Cluster.Certificate()
	e.must(err)
	faulty, err := proxy.NewFaulty(e.User.Server, e.User.CA, cert, hook)
	e.must(err)
	e.t.Cleanup(faulty.Close)
	e.route(faulty.URL())
	return faulty
}

// Delay sends later runs of berth over a link with that round-trip time.
func (e *Env) Delay(roundTrip time.Duration) *proxy.Delay {
	e.t.Helper()
	delay, err := proxy.NewDelay(strings.TrimPrefix(e.User.Server, "https://"), roundTrip)
	e.must(err)
	e.t.Cleanup(delay.Close)
	e.route("https://" + delay.Addr())
	return delay
}

func (e *Env) route(server string) {
	e.t.Helper()
	e.User.Server = server
	e.must(e.User.WriteKubeconfig(e.Kubeconfig))
}

// Eventually calls check until it returns nil, and fails the test with the
// last error when Patience runs out.
func (e *Env) Eventually(check func() error) {
	e.t.Helper()
	deadline := time.Now().Add(Patience)
	for pause := 10 * time.Millisecond; ; pause = min(2*pause, 200*time.Millisecond) {
		err := check()
		if err == nil {
			return
		}
		if time.Now().After(deadline) {
			e.t.Fatalf("after %s: %v", Patience, err)
		}
		time.Sleep(pause)
	}
}

func (e *Env) must(err error) {
	e.t.Helper()
	if err != nil {
		e.t.Fatalf("%v", err)
	}
}
