// Package cli holds what Joiner's commands share: flags, help, errors and the terminal.
package cli

import (
	"context"
	"errors"
	"fmt"
	"io"

	"github.com/spf13/pflag"
)

// Streams are a command's standard input, output and error.
type Streams struct {
	In       io.Reader
	Out, Err io.Writer
}

// UsageError is a fault in a command's flags or input.
type UsageError struct{ Err error }

func (e UsageError) Error() string { return e.Err.Error() }
func (e UsageError) Unwrap() error { return e.Err }

// Usagef formats a UsageError.
func Usagef(format string, args ...any) error { return UsageError{fmt.Errorf(format, args...)} }

// ErrUnschedulable means that a plan was made and written, and that it leaves pods without a place.
var ErrUnschedulable = errors.New("some pods have no place")

// ErrTooExpensive means that a plan was made and written, and that it adds more to the bill than is allowed.
var ErrTooExpensive = errors.New("the change costs too much")

// Interruptible does work that cannot be cancelled, such as reading standard input or planning, and
// leaves it behind if ctx ends first.
func Interruptible(ctx context.Context, work func() error) error {
	done := make(chan error, 1)
	go func() { done <- work() }()
	select {
	case err := <-done:
		return err
	case <-ctx.Done():
		return context.Cause(ctx)
	}
}

// ExitCode returns the exit status for a command's result.
func ExitCode(err error) int {
	_, usage := errors.AsType[UsageError](err)
	switch {
	case err == nil, errors.Is(err, pflag.ErrHelp):
		return 0
	case usage:
		return 2
	case errors.Is(err, ErrUnschedulable):
		return 3
	case errors.Is(err, ErrTooExpensive):
		return 4
	}
	return 1
}
