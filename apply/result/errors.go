package result

import "errors"

var (
	// ErrTimeout is the cause of an operation that has run out of time.
	ErrTimeout = errors.New("time ran out")
	// ErrEmpty is an input with no object to deploy.
	ErrEmpty = errors.New(`the input holds no objects; to remove everything, use "berth delete"`)
)
