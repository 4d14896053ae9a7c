// Package health decides whether a Kubernetes object is ready and, if it is
// not, why. Its decisions are pure: it reads no clock and calls no server.
package health

import "time"

// State is how an object stands with the gate.
type State string

// The five states. Only Pending holds the gate and only Failed fails it.
const (
	// Ready means that the current generation is observed and working.
	Ready State = "ready"
	// Pending means not yet, and always comes with a reason.
	Pending State = "pending"
	// Failed means final, or stuck beyond the grace period.
	Failed State = "failed"
	// Paused means held on purpose.
	Paused State = "paused"
	// Unverified means that berth cannot tell, or was told not to wait.
	Unverified State = "unverified"
)

// Passes reports whether the state lets the gate pass.
func (s State) Passes() bool { return s == Ready || s == Paused || s == Unverified }

// Verdict is the state of one object and the reasons for it.
type Verdict struct {
	State State `json:"state,omitempty"`
	// Reason is one CamelCase word for programs: the root cause's, when known.
	Reason string `json:"reason,omitempty"`
	// Message is one line for people. It holds no running clock, so that an
	// equal situation gives an equal verdict.
	Message string `json:"message,omitempty"`
	// Rule names what decided.
	Rule   string  `json:"rule,omitempty"`
	Causes []Cause `json:"causes,omitempty"`
	// Next is the command to run next, as separate words and not yet quoted.
	Next []string `json:"next,omitempty"`
	// Warnings are worth saying but never hold or fail the gate.
	Warnings []string `json:"warnings,omitempty"`
	// Recheck, when set, is the time at which the verdict may change although
	// nothing in the cluster has: the end of a grace period, for one.
	Recheck time.Time `json:"-"`
	// Healing means that a cause is about to be removed, as when a missing Secret is being issued.
	// The caller counts that as [Situation.Progress], so that the grace period starts after it.
	Healing bool `json:"-"`
}

// Cause is something beneath an object that keeps it from being ready.
type Cause struct {
	Kind      string `json:"kind"`
	Namespace string `json:"namespace,omitempty"`
	Name      string `json:"name"`
	Reason    string `json:"reason,omitempty"`
	Message   string `json:"message,omitempty"`
	// More counts further objects with the same cause, folded into this one.
	More int `json:"more,omitempty"`
	// Container, for a Pod, names the container whose log explains the cause, and
	// Previous says that it is the log of the attempt before the current one.
	Container string `json:"container,omitempty"`
	Previous  bool   `json:"previous,omitempty"`
	// Logs are that log's last lines, or LogsNote says why there are none.
	// The caller fetches them.
	Logs     []string `json:"logs,omitempty"`
	LogsNote string   `json:"logsNote,omitempty"`
}
