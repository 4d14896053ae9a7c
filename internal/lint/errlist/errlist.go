// Package errlist reports the validation errors in a user's input together.
package errlist

import (
	"errors"
	"fmt"
)

// Shown is about a screenful: past it, errors mostly repeat one another.
const Shown = 20

// Join joins errs, counting those that do not fit. It returns nil for none.
func Join(errs []error) error {
	if len(errs) <= Shown+1 {
		return errors.Join(errs...)
	}
	return errors.Join(append(errs[:Shown:Shown], fmt.Errorf("and %d more errors; fix these and run again", len(errs)-Shown))...)
}

// Split undoes [errors.Join] at every depth, and returns none for nil. An error
// that wraps others in a sentence of its own stays whole.
func Split(err error) []error {
	if err == nil {
		return nil
	}
	// fmt.Errorf with several %w has this method too.
	joined, ok := err.(interface{ Unwrap() []error })
	if !ok || fmt.Sprint(errors.Join(joined.Unwrap()...)) != err.Error() {
		return []error{err}
	}
	var all []error
	for _, part := range joined.Unwrap() {
		all = append(all, Split(part)...)
	}
	return all
}
