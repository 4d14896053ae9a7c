package checks

import "strings"

#Library: {
	for name in ["Crate", "Pallet"] {
		(name): _#Phase & {kind: name}
	}
	...
}

_#Phase: {
	#object: {...}
	group:   "depot.example.com"
	kind:    string
	_phase:  strings.ToLower(#object.status.phase)
	current: _phase == "stored"
	failed:  _phase == "lost"
}
