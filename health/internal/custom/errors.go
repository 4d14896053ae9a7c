package custom

import (
	"cmp"
	"strings"
)

// errorSignals reads fields that hold an error. One that is called the last
// error is often kept after it has passed, so a good summary outweighs it.
func (s resource) errorSignals(status fields, path string, summaryGood bool) []signal {
	var signals []signal
	for _, name := range status.names() {
		if !s.holdsError(name, status[name], summaryGood) {
			continue
		}
		message := path + name + ": " + cmp.Or(errorText(status[name]), "is set")
		signals = append(signals, signal{tone: bad, reason: "Error", message: message, source: "error"})
	}
	return signals
}

func (s resource) holdsError(name string, value any, summaryGood bool) bool {
	if blank(value) {
		return false
	}
	if s.words.Error[fold(name)] {
		return !summaryGood || !strings.HasPrefix(name, "last")
	}
	// One with a longer name, such as provisioningError, may be about a part only.
	_, isFlag := value.(bool)
	_, isCount := number(value)
	return !isFlag && !isCount && !summaryGood && !s.words.Aside.hasAny(split(name)) &&
		(strings.HasSuffix(name, "Error") || strings.HasSuffix(name, "ErrorMessage") || strings.HasSuffix(name, "Failure"))
}

func errorText(value any) string {
	switch value := value.(type) {
	case []any:
		if len(value) > 0 {
			return errorText(value[0])
		}
	case map[string]any:
		return fields(value).text("message", "description", "error", "reason")
	}
	return scalar(value)
}
