// Package parallel runs steps at once and gathers their errors.
package parallel

import (
	"errors"
	"slices"
	"sync"
)

// Max is above the widest limit on requests. It bounds memory, not load.
const Max = 256

// Each runs do on all items at once, and returns the errors in the items' order.
func Each[T any](items []T, do func(T) error) error {
	_, err := Map(items, func(item T) (struct{}, error) { return struct{}{}, do(item) })
	return err
}

// Map is Each with a result for every item.
func Map[T, R any](items []T, do func(T) (R, error)) ([]R, error) {
	results, errs := make([]R, len(items)), make([]error, len(items))
	slots := make(chan struct{}, Max)
	var running sync.WaitGroup
	for i, item := range items {
		slots <- struct{}{}
		running.Go(func() {
			results[i], errs[i] = do(item)
			<-slots
		})
	}
	running.Wait()
	return results, Join(errs...)
}

// Do runs the steps at once, and returns their errors as Each does.
func Do(steps ...func() error) error {
	return Each(steps, func(step func() error) error { return step() })
}

// Join reports equal errors once, since one outage fails every request alike.
func Join(errs ...error) error {
	seen := map[string]bool{}
	return errors.Join(slices.DeleteFunc(slices.Clone(errs), func(err error) bool {
		if err == nil || seen[err.Error()] {
			return true
		}
		seen[err.Error()] = true
		return false
	})...)
}
