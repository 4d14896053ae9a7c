package gate

import (
	"reflect"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"berth.dev/berth/health"
	"berth.dev/berth/internal/poller"
)

// entry is a target with what the gate has found of it.
type entry struct {
	Target

	own, related poller.Observer
	timer        *time.Timer
	added        time.Time
	status       Status
	reported     Status
	judged       bool
	replicas     int64
	conflicts    conflictDetector
	// lastRead is what its latest verdict read.
	lastRead *relatedObjects
	// healing means that its latest verdict said so, and healed is when that last held.
	healing bool
	healed  time.Time
	// rereadSince is when its streams were last asked to be read again.
	rereadSince time.Time
	// fetching means that it waits for logs, and observing that it waits for a field conflict to show.
	fetching, observing bool
	// loading and throttled are guarded by the gate's mutex.
	loading, throttled bool
}

// standing is what the verdicts on other objects may depend on.
type standing struct {
	state      health.State
	generation int64
}

func (e *entry) standing() standing {
	if !e.judged || e.status.Live == nil {
		return standing{state: e.status.Verdict.State}
	}
	return standing{e.status.Verdict.State, e.status.Live.GetGeneration()}
}

func (e *entry) stopWaiting() {
	if e.timer != nil {
		e.timer.Stop()
	}
	e.own.Waiting.Store(false)
	e.related.Waiting.Store(false)
}

// report updates the status that the caller sees, and returns whether it changed.
func (e *entry) report() bool {
	status := e.status
	// A message or a cause may quote a Secret of its pod, which is known only once it has
	// been read with the log. Until then only a change of state is reported.
	if e.fetching {
		if status.Verdict.State == e.reported.Verdict.State {
			return false
		}
		status.Verdict = health.Verdict{State: status.Verdict.State, Reason: status.Verdict.Reason}
	}
	same := sameStatus(e.reported, status)
	e.reported = status
	return !same
}

func sameStatus(a, b Status) bool {
	a.Verdict.Recheck, b.Verdict.Recheck = time.Time{}, time.Time{}
	if a.Conflict != "" {
		// Each conflicting write may raise the generation that the message names.
		a.Verdict.Message = b.Verdict.Message
	}
	return (a.ReadErr == nil) == (b.ReadErr == nil) && apierrors.IsUnauthorized(a.ReadErr) == apierrors.IsUnauthorized(b.ReadErr) &&
		reflect.DeepEqual(a.Verdict, b.Verdict)
}
