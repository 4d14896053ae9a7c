package cluster

import (
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"path"
	"runtime"
	"sync"
	"sync/atomic"
	"testing"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/rest"

	"berth.dev/berth/internal/apierr"
	"berth.dev/berth/internal/discovery"
)

func serving(t *testing.T, handler http.HandlerFunc) *Client {
	t.Helper()
	server := httptest.NewServer(handler)
	t.Cleanup(server.Close)
	client, err := New(&rest.Config{Host: server.URL, BearerToken: "token"}, 0, nil)
	if err != nil {
		t.Fatal(err)
	}
	return client
}

func TestListStartsOverWhenItsPagesExpire(t *testing.T) {
	client := serving(t, func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Content-Type", "application/json")
		switch query := r.URL.Query(); {
		case query.Has("continue"):
			w.WriteHeader(http.StatusGone)
			_, _ = fmt.Fprint(w, `{"kind": "Status", "apiVersion": "v1", "status": "Failure", "reason": "Expired", "code": 410}`)
		case query.Has("limit"):
			_, _ = fmt.Fprint(w, `{"metadata": {"continue": "more", "resourceVersion": "1"}, "items": [{"metadata": {"name": "a"}}]}`)
		default:
			_, _ = fmt.Fprint(w, `{"metadata": {"resourceVersion": "9"}, "items": [{"metadata": {"name": "a"}}, {"metadata": {"name": "b"}}]}`)
		}
	})
	pods := discovery.Resource{GroupVersionKind: schema.GroupVersionKind{Version: "v1", Kind: "Pod"}, Plural: "pods"}
	objs, version, err := client.List(t.Context(), Query{Resource: pods})
	if err != nil || len(objs) != 2 || version != "9" || objs[1].GetKind() != "Pod" {
		t.Errorf("got %v at %q, %v", objs, version, err)
	}
}

func TestRedirectIsNotFollowedWithTheToken(t *testing.T) {
	client := serving(t, func(w http.ResponseWriter, r *http.Request) {
		if r.URL.Path == "/login" {
			t.Error("the redirect was followed")
			return
		}
		http.Redirect(w, r, "/login", http.StatusFound)
	})
	if _, err := client.Discover(t.Context()); !errors.As(err, new(*apierr.UnreachableError)) {
		t.Errorf("got %v", err)
	}
}

func TestTypedClientAddsNoRetriesOfItsOwn(t *testing.T) {
	var requests atomic.Int32
	client := serving(t, func(http.ResponseWriter, *http.Request) {
		requests.Add(1)
		panic(http.ErrAbortHandler)
	})
	_, err := client.Core().Secrets("a").Get(WithOptions(t.Context(), RequestOptions{NoRetry: true}), "b", metav1.GetOptions{})
	if err == nil || requests.Load() != 1 {
		t.Errorf("%d requests, %v", requests.Load(), err)
	}
}

func TestOnlyAReplacedConnectionSuggestsARestart(t *testing.T) {
	var probes atomic.Int32
	held, release := make(chan struct{}), make(chan struct{})
	// The held request is sent again, since its refusal is doubted too.
	arrive := sync.OnceFunc(func() { close(held) })
	client := serving(t, func(w http.ResponseWriter, r *http.Request) {
		switch path.Base(r.URL.Path) {
		case "readyz":
			probes.Add(1)
			return
		case "held":
			arrive()
			<-release
		case "last":
			w.Header().Set("Connection", "close")
		}
		w.WriteHeader(http.StatusForbidden)
	})
	get := func(name string) {
		if _, err := client.Get(t.Context(), discovery.Secrets, "a", name); !apierrors.IsForbidden(err) {
			t.Errorf("%s: got %v", name, err)
		}
	}
	get("first")
	var holding sync.WaitGroup
	holding.Go(func() { get("held") })
	defer holding.Wait()
	defer close(release)
	<-held
	if get("last"); probes.Load() != 0 {
		t.Errorf("a second connection was taken for a restart")
	}
	// The transport closes the connection in the background.
	for !client.transport.restarts.closed.Load() {
		runtime.Gosched()
	}
	if get("again"); probes.Load() == 0 {
		t.Errorf("a refusal on a replaced connection was believed")
	}
}

func TestCatalog(t *testing.T) {
	const resource = `{"resource": "%s", "responseKind": {"kind": "%s"}, "scope": "Namespaced"}`
	var requests atomic.Int32
	client := serving(t, func(w http.ResponseWriter, r *http.Request) {
		requests.Add(1)
		w.Header().Set("Content-Type", "application/json")
		if r.URL.Path == "/api" {
			_, _ = fmt.Fprintf(w, `{"items": [{"versions": [{"version": "v1", "resources": [`+resource+`]}]}]}`, "pods", "Pod")
			return
		}
		_, _ = fmt.Fprintf(w, `{"items": [
			{"metadata": {"name": "shop"}, "versions": [{"version": "v2", "resources": [`+resource+`]}, {"version": "v1", "resources": [`+resource+`]}]},
			{"metadata": {"name": "metrics"}, "versions": [{"version": "v1", "freshness": "Stale"}]}]}`, "carts", "Cart", "carts", "Cart")
	})
	catalog, err := client.Discover(t.Context())
	if err != nil {
		t.Fatal(err)
	}
	for asked, want := range map[string]string{"v1": "v1", "v1beta1": "v2"} {
		if got, _ := catalog.Any(schema.GroupKind{Group: "shop", Kind: "Cart"}, asked); got.Version != want || !got.Namespaced {
			t.Errorf("for %s: %+v, want %s", asked, got, want)
		}
	}
	if !catalog.Unavailable("metrics") || catalog.Unavailable("shop") {
		t.Error("only the group metrics should be unavailable")
	}
	for range 3 {
		if _, err := client.Rediscover(t.Context(), catalog); err != nil {
			t.Fatal(err)
		}
	}
	if requests.Load() != 4 {
		t.Errorf("%d requests for two discoveries", requests.Load())
	}
}
