package cuerules

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"berth.dev/berth/health"
	"berth.dev/berth/internal/cuelimit"
)

// timeLimit bounds one evaluation, where a sound rule takes milliseconds. The
// gate cannot leave a verdict half made, so this is also how long a runaway
// rule can hold up a timeout or an interrupt.
const timeLimit = 5 * time.Second

var errRunaway = errors.New("look for a comprehension or a recursion that grows without bound")

// bounded returns the result of evaluate, or an error that is a [cuelimit.ErrLimit]
// if it takes too much time or memory.
func bounded[T any](evaluate func() (T, error)) (T, error) {
	ctx, cancel := context.WithTimeoutCause(context.Background(), timeLimit, errRunaway)
	defer cancel()
	return cuelimit.Within(ctx, evaluate)
}

// evaluator runs the checks of one set in turn, as they share a CUE context,
// which is not safe for concurrent use.
type evaluator struct {
	mu sync.Mutex
	// broken is why an evaluation was abandoned. It may still be using the
	// context, so none can follow it.
	broken error
}

func (e *evaluator) run(name string, judge func() health.Verdict) (health.Verdict, error) {
	e.mu.Lock()
	defer e.mu.Unlock()
	if e.broken != nil {
		return health.Verdict{}, e.broken
	}
	verdict, err := bounded(func() (health.Verdict, error) { return judge(), nil })
	if err != nil {
		e.broken = fmt.Errorf("health check %q: %w", name, err)
	}
	return verdict, e.broken
}
