// Package fault gives errors the two things that cordon reports with them: the
// next step, and the exit status.
package fault

import (
	"errors"
	"fmt"
	"strings"
)

// Exit statuses that are cordon's own rather than the command's.
const (
	TimedOut      = 124
	Refused       = 125
	NotExecutable = 126
	NotFound      = 127
)

// Error is a cause with a hint.
type Error struct {
	Cause  error
	Next   string
	Status int
}

func (e *Error) Error() string { return shorten(e.Cause.Error()) }
func (e *Error) Unwrap() error { return e.Cause }

// shorten cuts the middle out of a message that quotes a huge value. The place comes before that, and the reason after.
func shorten(message string) string {
	const longest, head, tail = 2000, 400, 200
	if len(message) <= longest {
		return message
	}
	start := strings.ToValidUTF8(message[:head], "")
	end := strings.ToValidUTF8(message[len(message)-tail:], "")
	return fmt.Sprintf("%s[... %d bytes left out ...]%s", start, len(message)-len(start)-len(end), end)
}

// Hint returns the step that the user should take next.
func (e *Error) Hint() string { return shorten(e.Next) }

// ExitCode returns the status with which cordon exits on this error.
func (e *Error) ExitCode() int { return e.Status }

// New returns a refusal with the given hint.
func New(hint, format string, args ...any) error {
	return &Error{Cause: fmt.Errorf(format, args...), Next: hint, Status: Refused}
}

// Details returns the hint and the exit status that err carries.
func Details(err error) (hint string, status int) {
	if e, ok := errors.AsType[*Error](err); ok {
		return e.Hint(), e.Status
	}
	return "", Refused
}
