// Package mistakes reports the mistakes in a user's input together.
package mistakes

import (
	"errors"
	"fmt"
)

// Shown is about a screenful: past it, mistakes mostly repeat one another.
const Shown = 20

// Join joins errs, counting those that do not fit. It returns nil for none.
func Join(errs []error) error {
	if len(errs) <= Shown+1 {
		return errors.Join(errs...)
	}
	return errors.Join(append(errs[:Shown:Shown], fmt.Errorf("and %d more mistakes; fix these and run again", len(errs)-Shown))...)
}
