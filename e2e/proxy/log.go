package proxy

import (
	"io"
	"net/http"
	"strings"
)

// Logs is a hook that gives every container this log.
func Logs(text string) Hook {
	return func(r Request) Fault {
		if !strings.HasSuffix(r.URL.Path, "/log") {
			return nil
		}
		return func(w http.ResponseWriter, _ *http.Request, _ http.Handler) {
			w.Header().Set("Content-Type", "text/plain")
			_, _ = io.WriteString(w, text)
		}
	}
}
