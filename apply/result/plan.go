package result

import (
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
)

// ErrPlanChanged says that a run would make other changes than those that were reviewed.
var ErrPlanChanged = errors.New("the changes are not those of the expected plan")

// PlanOf returns the digest of the changes of several instances, which for one
// instance is its own. It is empty if a result has none.
func PlanOf(results []*Result) string {
	sum := sha256.New()
	for _, r := range results {
		if r.Plan == "" || len(results) == 1 {
			return r.Plan
		}
		_, _ = fmt.Fprintln(sum, r.Plan)
	}
	if len(results) == 0 {
		return ""
	}
	return hex.EncodeToString(sum.Sum(nil))
}
