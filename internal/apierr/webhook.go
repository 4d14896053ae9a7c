package apierr

import (
	"fmt"
	"regexp"
	"strings"
)

var (
	webhookPattern = regexp.MustCompile(`failed calling webhook "([^"]+)"`)
	servicePattern = regexp.MustCompile(`Post "https://([^."/]+)\.([^."/]+)\.svc[:/][^"]*": (.*)`)
)

// Webhook names the webhook that the server could not call.
func Webhook(err error) string {
	if match := webhookPattern.FindStringSubmatch(err.Error()); match != nil {
		return "webhook " + match[1]
	}
	return "a conversion webhook"
}

// WebhookError shortens the server's account of a call that failed.
type WebhookError struct{ Err error }

func (e *WebhookError) Unwrap() error { return e.Err }

func (e *WebhookError) Error() string {
	text := e.Err.Error()
	if call := servicePattern.FindStringSubmatch(text); call != nil {
		text = fmt.Sprintf("%s; check the pods behind Service %s in namespace %s", call[3], call[1], call[2])
	} else if _, cause, found := strings.Cut(text, "failed to call webhook: "); found {
		text = cause
	}
	return Webhook(e.Err) + " did not answer: " + text
}
