package poller

import (
	"fmt"
	"io"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/rest"

	"berth.dev/berth/internal/cluster"
	"berth.dev/berth/internal/discovery"
)

// server has one object, "a", and watches that never say anything. The tests
// run on synctest's clock, so minutes cost nothing.
type server struct {
	version, requests atomic.Int32
	// The status for each verb, if it is not 200.
	get, list, watch atomic.Int32
}

func (s *server) RoundTrip(req *http.Request) (*http.Response, error) {
	s.requests.Add(1)
	status := s.get.Load()
	body := fmt.Sprintf(`{"metadata": {"name": "a", "resourceVersion": "%d"}}`, s.version.Load())
	if req.URL.Query().Has("watch") {
		if status = s.watch.Load(); status == 0 {
			<-req.Context().Done()
			return nil, req.Context().Err()
		}
	} else if strings.HasSuffix(req.URL.Path, "/things") {
		status, body = s.list.Load(), fmt.Sprintf(`{"metadata": {"resourceVersion": "%d"}, "items": [%s]}`, s.version.Load(), body)
	}
	return &http.Response{
		StatusCode: max(http.StatusOK, int(status)), Header: http.Header{"Content-Type": {"application/json"}},
		Body: io.NopCloser(strings.NewReader(body)),
	}, nil
}

// follow returns a function that lets time pass and then gives the view of "a"
// that a waiting observer has: it looks again only when it was told to.
func follow(t *testing.T, s *server) (func(time.Duration) View, *Observer) {
	t.Helper()
	s.version.Store(1)
	client, err := cluster.New(&rest.Config{Host: "http://server", Transport: s}, 0, nil)
	if err != nil {
		t.Fatal(err)
	}
	poller := New(client)
	t.Cleanup(poller.Close)
	stream := poller.Stream(cluster.Query{Resource: discovery.Resource{GroupVersionKind: schema.GroupVersionKind{Version: "v1", Kind: "Thing"}, Plural: "things"}})
	var told atomic.Bool
	observer := &Observer{Changed: func() { told.Store(true) }}
	observer.Waiting.Store(true)
	view := stream.Lookup(Named("", "a"), observer)
	stream.Follow()
	return func(d time.Duration) View {
		time.Sleep(d)
		synctest.Wait()
		if told.Swap(false) {
			view = stream.Lookup(Named("", "a"), observer)
		}
		return view
	}, observer
}

func wantVersion(t *testing.T, view View, version string) {
	t.Helper()
	if !view.Known || view.Object() == nil || view.Object().GetResourceVersion() != version {
		t.Fatalf("want version %s, got %+v", version, view)
	}
}

func TestChangesAreSeenWithWhateverWorks(t *testing.T) {
	for name, tt := range map[string]struct {
		list, watch int32
		within      time.Duration
	}{
		"silent watch":  {within: idleTimeout + time.Second},
		"failing watch": {watch: 500, within: 2 * pollInterval},
		"no watch":      {watch: 403, within: 2 * pollInterval},
		"no list":       {list: 403, watch: 403, within: 2 * pollInterval},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				var s server
				s.list.Store(tt.list)
				s.watch.Store(tt.watch)
				viewAfter, observer := follow(t, &s)
				wantVersion(t, viewAfter(time.Minute), "1")
				if sent := s.requests.Load(); sent > 140 {
					t.Errorf("%d requests in a minute", sent)
				}
				s.version.Store(2)
				wantVersion(t, viewAfter(tt.within), "2")

				observer.Waiting.Store(false)
				viewAfter(idleTimeout)
				s.requests.Store(0)
				if viewAfter(time.Minute); s.requests.Load() > 0 && tt.watch != 500 {
					t.Errorf("%d requests with nobody waiting", s.requests.Load())
				}
			})
		})
	}
}

func TestFailedReadsStandBesideTheLastView(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var s server
		viewAfter, _ := follow(t, &s)
		viewAfter(time.Second)
		for _, status := range []int32{503, 401, 403, 404} {
			s.list.Store(status)
			view := viewAfter(10 * time.Second)
			wantVersion(t, view, "1")
			if failure, ok := view.Err.(*apierrors.StatusError); !ok || failure.Status().Code != status { //nolint:errorlint // it is not wrapped
				t.Errorf("error %v, want a %d", view.Err, status)
			}
		}
		s.list.Store(0)
		if view := viewAfter(3 * time.Second); view.Err != nil || view.Overdue {
			t.Errorf("after the outage: %+v", view)
		}
	})
}

func TestFirstReadThatKeepsFailingBecomesOverdue(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var s server
		s.list.Store(http.StatusTooManyRequests)
		viewAfter, _ := follow(t, &s)
		if view := viewAfter(5 * time.Second); view.Known || view.Overdue {
			t.Errorf("after a hiccup: %+v", view)
		}
		if view := viewAfter(6 * time.Second); view.Known || !view.Overdue {
			t.Errorf("after an outage: %+v", view)
		}
		s.list.Store(0)
		wantVersion(t, viewAfter(3*time.Second), "1")
	})
}

func TestRefusalIsNotAbsence(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var s server
		s.list.Store(http.StatusForbidden)
		s.get.Store(http.StatusForbidden)
		viewAfter, _ := follow(t, &s)
		if view := viewAfter(time.Second); view.Known || !apierrors.IsForbidden(view.Err) {
			t.Errorf("%+v", view)
		}
	})
}

func TestRelistNoticesADeletion(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var s server
		s.version.Store(9)
		client, err := cluster.New(&rest.Config{Host: "http://server", Transport: &s}, 0, nil)
		if err != nil {
			t.Fatal(err)
		}
		stream := newStream(client, cluster.Query{Resource: discovery.Resource{GroupVersionKind: schema.GroupVersionKind{Version: "v1"}, Plural: "things"}})
		stream.Put(state("deleted", "uid", "5", "owner"))
		err = stream.Relist(t.Context())
		if got := versions(stream.Lookup(All(), nil).Objects); err != nil || !slices.Equal(got, []string{"a@9"}) {
			t.Errorf("got %v, %v", got, err)
		}
	})
}

func TestALongWatchKeepsOnlyWhatIsRecentOrObserved(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		stream := newStream(nil, cluster.Query{})
		byName, related := &Observer{Changed: func() {}}, &Observer{Changed: func() {}}
		stream.Lookup(Named("", "1"), byName)
		for i := range 1000 {
			id := strconv.Itoa(i + 1)
			pod := state(id, id, id, id)
			stream.Put(pod)
			related.Reset()
			stream.Lookup(About(pod.GetUID()), related)
			stream.store.remove(pod)
			time.Sleep(time.Minute)
		}
		if kept := len(stream.store.deleted) + len(stream.store.deletions) + len(stream.store.groups) + len(stream.observers); kept > 30 {
			t.Errorf("%d entries are kept", kept)
		}
		if stream.Lookup(Named("", "1"), nil).Last == nil {
			t.Error("the last state of an observed object is lost")
		}
	})
}
