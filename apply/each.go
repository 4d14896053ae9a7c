package apply

import (
	"errors"
	"slices"
	"sync"
)

// each runs do on all items at once, as far as the limit lets it, and returns
// the errors in the items' order.
func each[T any](items []T, do func(T) error) error {
	errs := make([]error, len(items))
	slots := make(chan struct{}, maxAtOnce)
	var running sync.WaitGroup
	for i, it := range items {
		slots <- struct{}{}
		running.Go(func() {
			errs[i] = do(it)
			<-slots
		})
	}
	running.Wait()
	// One outage or timeout fails every request alike, and is said once.
	seen := map[string]bool{}
	return errors.Join(slices.DeleteFunc(errs, func(err error) bool {
		if err == nil || seen[err.Error()] {
			return true
		}
		seen[err.Error()] = true
		return false
	})...)
}

// maxAtOnce is above the widest limit on requests. It bounds memory, not load.
const maxAtOnce = 256

// together runs the steps at once, and returns their errors as each does.
func together(steps ...func() error) error {
	return each(steps, func(step func() error) error { return step() })
}

func filter[T any](items []T, keep func(T) bool) []T {
	var kept []T
	for _, it := range items {
		if keep(it) {
			kept = append(kept, it)
		}
	}
	return kept
}
