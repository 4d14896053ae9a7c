package custom

import "strings"

// flagSignals reads fields such as ready: true.
func (s resource) flagSignals(status fields, path string) []signal {
	var signals []signal
	for _, name := range status.names() {
		value := strings.ToLower(status.text(name))
		if (value != "true" && value != "false" && value != "unknown") || !s.words.Flag[fold(name)] {
			continue
		}
		g := signal{tone: good, reason: camel(name), message: path + name + " is " + value, source: "flag"}
		if value != "true" {
			g.tone, g.reason = busy, "Not"+g.reason
		}
		if detail := status.text("message", "reason"); detail != "" {
			g.message += ": " + detail
		}
		signals = append(signals, g)
	}
	return signals
}
