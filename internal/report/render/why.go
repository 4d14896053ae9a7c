package render

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"berth.dev/berth/apply"
	"berth.dev/berth/apply/result"
	"berth.dev/berth/health"
)

// isInquiry reports whether a result is about any objects at all, and not about an instance.
func isInquiry(r *apply.Result) bool {
	return r.Operation == result.OpWhy || r.Operation == result.OpWait
}

// oncePerCause leaves out each object whose causes are all given under others, and names it beside the first of those.
func oncePerCause(r *apply.Result, objects []*apply.ObjectResult) []*apply.ObjectResult {
	// An object with fewer causes is nearer to the root.
	objects = slices.Clone(objects)
	slices.SortStableFunc(objects, func(a, b *apply.ObjectResult) int { return cmp.Compare(len(a.Causes), len(b.Causes)) })
	var shown []*apply.ObjectResult
	givenUnder, heldUp := map[string]*apply.ObjectResult{}, map[*apply.ObjectResult][]*apply.ObjectResult{}
	for _, o := range objects {
		leader := o
		for i, cause := range o.Causes {
			under := cmp.Or(givenUnder[causeKey(cause)], givenUnder[name(cause.Kind, cause.Namespace, cause.Name, "")])
			if under == nil {
				leader = o
				break
			} else if i == 0 {
				leader = under
			}
		}
		givenUnder[Name(o, "")] = leader
		for _, cause := range o.Causes {
			givenUnder[causeKey(cause)] = cmp.Or(givenUnder[causeKey(cause)], leader)
		}
		if leader == o {
			shown = append(shown, o)
		} else {
			heldUp[leader] = append(heldUp[leader], o)
		}
	}
	next := nextCommand(r)
	for i, o := range shown {
		row := *o
		row.Message = why(o) + when(len(heldUp[o]) > 0, "; the same cause holds up "+names(heldUp[o], r.Namespace))
		if slices.Equal(row.Next, next) {
			row.Next = nil // The report ends with it.
		}
		shown[i] = &row
	}
	return shown
}

// causeKey is equal for causes that one repair removes. Two containers that exit alike may do so for different reasons.
func causeKey(cause health.Cause) string {
	return strings.Join([]string{cause.Kind, cause.Namespace, when(cause.Container != "" || cause.Kind != "Pod" && cause.Kind != "ReplicaSet", cause.Name), cause.Container, cause.Reason, cause.Message}, "\x00")
}

// nextCommand returns that of the worst object that has one.
func nextCommand(r *apply.Result) []string {
	for _, o := range slices.Concat(inState(r, health.Failed), inState(r, health.Pending)) {
		if len(o.Next) > 0 {
			return o.Next
		}
	}
	return nil
}

// inquiryFacts completes the facts of why and wait. A report of why that passes has no notes, so that it can be one line.
func inquiryFacts(r *apply.Result, all []fact) []fact {
	if succeeded(r) {
		return slices.DeleteFunc(all, func(f fact) bool { return f.label == "note" && r.Operation == result.OpWhy })
	}
	const most = 5
	unread := Join(" ", strings.Join(r.Unread[:min(len(r.Unread), most)], ", "), andMore(len(r.Unread)-most, "kinds"))
	return append(all, fact{"note", when(unread != "", "you may not list "+OneLine(unread))}, fact{"next", command(nextCommand(r))})
}

func unreadKinds(r *apply.Result) string {
	return parenthesised(when(len(r.Unread) > 0 && succeeded(r), fmt.Sprintf("you may not list %d of the kinds; -o json names them", len(r.Unread))))
}
