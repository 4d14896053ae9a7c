// Package mistakes reports the mistakes in a user's input together.
package mistakes

import (
	"errors"
	"fmt"
)

// shown is about a screenful: past it, mistakes mostly repeat one another.
const shown = 20

// Join joins errs, counting those that do not fit. It returns nil for none.
func Join(errs []error) error {
	if len(errs) <= shown+1 {
		return errors.Join(errs...)
	}
	return errors.Join(append(errs[:shown:shown], fmt.Errorf("and %d more mistakes; fix these and run again", len(errs)-shown))...)
}
