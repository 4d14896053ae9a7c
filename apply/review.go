package apply

import (
	"berth.dev/berth/apply/internal/review"
	"berth.dev/berth/internal/lists"
)

// reviewAll sums up the members' plans, and refuses them unless they are the expected
// ones. Each lock is then taken only if the inventory is still the one that was planned by.
func reviewAll(members []*member, opts Options) error {
	if !opts.forPlan().Review {
		return nil
	}
	plans := lists.Map(members, func(m *member) review.Plan {
		m.deployment.reviewed = new(review.Of(m.deployment.plan))
		return *m.deployment.reviewed
	})
	if opts.ExpectPlan == "" {
		return nil
	}
	err := review.Check(opts.ExpectPlan, plans...)
	for _, m := range members {
		m.err = err
	}
	return err
}
