package custom

// State has the values of health.State.
type State string

// The states that a status can show.
const (
	Ready      State = "ready"
	Pending    State = "pending"
	Failed     State = "failed"
	Paused     State = "paused"
	Unverified State = "unverified"
)

// Basis says what a reading rests on, and so whether time and related objects can change it.
type Basis int

// The bases of a reading.
const (
	// Reported means that the status says so.
	Reported Basis = iota
	// Declared means that the kind or the spec says so, whatever the status.
	Declared
	// Unobserved means that the status is about an earlier generation.
	Unobserved
	// NoStatus means that there is no status, and one may or may not come.
	NoStatus
	// StatusExpected means that there is no status, and the kind is known to get one.
	StatusExpected
	// NoGatewayStatus means that no gateway has reported on a route or a policy.
	NoGatewayStatus
	// NoHealthFields means that there is a status, but nothing in it is about health.
	NoHealthFields
	// Inconclusive means that the status speaks of health in words that are not known.
	Inconclusive
)

// Reading is what an object says about itself.
type Reading struct {
	State   State
	Reason  string
	Message string
	// Rule names what decided.
	Rule  string
	Basis Basis
	// GenerationObserved says that the status names the generation that it is about.
	GenerationObserved bool
}
