package inventory

import (
	"context"
	"errors"
	"strconv"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

var errNoAnswer = errors.New("no answer")

type memory struct {
	sync.Mutex

	secrets map[string]*corev1.Secret
	version int
}

// connection is one run's way to the Secrets. A lease never lists them.
type connection struct {
	SecretClient
	*memory

	down bool
	// reply takes the place of the answer to the next write that succeeds.
	reply error
}

func (c *connection) Secrets(string) *connection { return c }

func (c *connection) fail(down bool, reply error) {
	c.Lock()
	defer c.Unlock()
	c.down, c.reply = down, reply
}

// do changes a Secret if it is at a version: "" for none, and nil for any.
func (c *connection) do(name string, version *string, change func()) (*corev1.Secret, error) {
	c.Lock()
	defer c.Unlock()
	stored, resource, creates := c.secrets[name], corev1.Resource("secrets"), version != nil && *version == ""
	switch {
	case c.down:
		return nil, errNoAnswer
	case stored == nil && !creates:
		return nil, apierrors.NewNotFound(resource, name)
	case stored != nil && creates:
		return nil, apierrors.NewAlreadyExists(resource, name)
	case stored != nil && version != nil && *version != stored.ResourceVersion:
		return nil, apierrors.NewConflict(resource, name, errors.New("it has changed"))
	case change != nil:
		if change(); c.reply != nil {
			err := c.reply
			c.reply = nil
			return nil, err
		}
	}
	return c.secrets[name].DeepCopy(), nil
}

func (c *connection) Get(_ context.Context, name string, _ metav1.GetOptions) (*corev1.Secret, error) {
	return c.do(name, nil, nil)
}

func (c *connection) Create(ctx context.Context, secret *corev1.Secret, _ metav1.CreateOptions) (*corev1.Secret, error) {
	return c.Update(ctx, secret, metav1.UpdateOptions{})
}

func (c *connection) Update(_ context.Context, secret *corev1.Secret, _ metav1.UpdateOptions) (*corev1.Secret, error) {
	return c.do(secret.Name, &secret.ResourceVersion, func() {
		c.version++
		c.secrets[secret.Name] = secret.DeepCopy()
		c.secrets[secret.Name].ResourceVersion = strconv.Itoa(c.version)
	})
}

func (c *connection) Delete(_ context.Context, name string, opts metav1.DeleteOptions) error {
	var version *string
	if opts.Preconditions != nil {
		version = opts.Preconditions.ResourceVersion
	}
	_, err := c.do(name, version, func() { delete(c.secrets, name) })
	return err
}

// contest is a run that has just taken the lock of a new instance, and a rival's store.
type contest struct {
	*testing.T

	link   *connection
	rival  *Store
	record *Record
	lease  *Lease
}

func (c *contest) expect(err, want error) {
	c.Helper()
	if !errors.Is(err, want) {
		c.Fatalf("got the error %v, want %v", err, want)
	}
}

func (c *contest) stored() *Record {
	record, err := c.rival.Get(c.Context(), "prod", "shop")
	c.expect(err, nil)
	return record
}

func (c *contest) acquire(store *Store, record *Record, holder string) *Lease {
	record.Append(Revision{Outcome: Applying})
	record.Contents.Entries = append(record.Contents.Entries, Entry{Desired: holder})
	lease, err := store.Acquire(c.Context(), record, holder)
	c.expect(err, nil)
	c.Cleanup(lease.stopRenewing)
	return lease
}

func TestLease(t *testing.T) {
	for name, test := range map[string]func(*contest){
		"a live holder keeps the lock": func(c *contest) {
			_, err := c.rival.AwaitFree(c.Context(), c.stored(), time.Now().Add(4*LeaseDuration))
			if held, ok := errors.AsType[*HeldError](err); !ok || held.Lock.Holder != "first" {
				c.Fatalf("got %v", err)
			}
			c.expect(c.lease.EnsureHeld(c.Context()), nil)
		},
		"an outdated record cannot take the lock": func(c *contest) {
			outdated := c.stored()
			c.expect(c.lease.Release(c.Context(), c.record), nil)
			for _, record := range []*Record{outdated, {Name: "shop", Namespace: "prod"}} {
				_, err := c.rival.Acquire(c.Context(), record, "second")
				c.expect(err, ErrChanged)
			}
		},
		"a silent holder stops writing before it loses the lock": func(c *contest) {
			c.link.fail(true, nil)
			start := time.Now()
			free, err := c.rival.AwaitFree(c.Context(), c.stored(), start)
			if c.expect(err, nil); time.Since(start) < LeaseDuration {
				c.Fatalf("the lock lapsed after %s on the test's clock", time.Since(start))
			}
			brief, cancel := context.WithTimeout(c.Context(), time.Second)
			defer cancel()
			c.expect(c.lease.EnsureHeld(brief), context.DeadlineExceeded)
			c.acquire(c.rival, free, "second")
			c.link.fail(false, nil)
			c.expect(c.lease.EnsureHeld(c.Context()), ErrLockLost)
			c.expect(c.lease.Release(c.Context(), c.record), ErrLockLost)
			if lock := c.stored().Lock; lock == nil || lock.Holder != "second" {
				c.Fatalf("the lock is %+v", lock)
			}
		},
		"deleting the record ends the lease": func(c *contest) {
			c.expect(c.link.Delete(c.Context(), SecretName("shop"), metav1.DeleteOptions{}), nil)
			<-c.lease.Lost()
			if c.expect(c.lease.Release(c.Context(), c.record), ErrLockLost); c.stored().Exists() {
				c.Fatal("the record was written again")
			}
		},
		"a renewal's lost reply does not cost the lock": func(c *contest) {
			c.link.fail(false, errNoAnswer)
			time.Sleep(2 * LeaseDuration)
			c.expect(c.lease.EnsureHeld(c.Context()), nil)
			c.record.Latest().Outcome = Ready
			c.expect(c.lease.Release(c.Context(), c.record), nil)
			if got := c.stored(); got.Lock != nil || got.Latest().Outcome != Ready {
				c.Fatalf("stored %+v", got)
			}
		},
		"a release that is sent again meets its own write": func(c *contest) {
			c.link.fail(false, apierrors.NewConflict(corev1.Resource("secrets"), "shop", errNoAnswer))
			c.record.Latest().Outcome = Ready
			if c.expect(c.lease.Release(c.Context(), c.record), nil); c.stored().Lock != nil {
				c.Fatal("the lock is still held")
			}
		},
		"retracting a first run leaves no record": func(c *contest) {
			if c.expect(c.lease.Retract(c.Context(), c.record, &Record{}), nil); c.stored().Exists() {
				c.Fatal("the record is still there")
			}
		},
		"retracting a later run restores the record": func(c *contest) {
			c.record.Latest().Outcome = Ready
			c.expect(c.lease.Release(c.Context(), c.record), nil)
			before, record := c.stored(), c.stored()
			c.expect(c.acquire(c.rival, record, "second").Retract(c.Context(), record, before), nil)
			if got := c.stored(); got.Lock != nil || len(got.Revisions) != 1 || got.Latest().Outcome != Ready || len(got.Contents.Entries) != 1 {
				c.Fatalf("stored %+v", got)
			}
		},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				shared := &memory{secrets: map[string]*corev1.Secret{}}
				c := &contest{T: t, link: &connection{memory: shared}, rival: NewStore(&connection{memory: shared})}
				c.record = c.stored()
				c.lease = c.acquire(NewStore(c.link), c.record, "first")
				test(c)
			})
		})
	}
}
