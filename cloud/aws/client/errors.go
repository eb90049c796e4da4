package client

import (
	"errors"
	"fmt"
	"net/http"
	"strings"

	"github.com/aws/aws-sdk-go/aws/awserr"
	"github.com/aws/aws-sdk-go/aws/request"

	"joiner.dev/joiner/cloud"
)

// Code returns an error's AWS code: empty for nil, and Unknown for an error that has none.
func Code(err error) string {
	if err == nil {
		return ""
	}
	if coded, ok := errors.AsType[awserr.Error](err); ok {
		return coded.Code()
	}
	return "Unknown"
}

// Message renders an error on one line, without the request ID that would make each one differ.
func Message(err error) string {
	text := err.Error()
	if chain, ok := errors.AsType[awserr.BatchedErrors](err); ok && chain.Code() == "NoCredentialProviders" && len(chain.OrigErrs()) > 0 {
		sources := chain.OrigErrs()
		text = "no AWS credentials are in the environment or the shared files, and none come with the pod or machine: " + Message(sources[len(sources)-1])
	} else if coded, ok := errors.AsType[awserr.Error](err); ok {
		text = coded.Code() + ": " + coded.Message()
		if cause := coded.OrigErr(); cause != nil {
			text += ": " + cause.Error()
		}
	}
	text, _, _ = strings.Cut(text, " Encoded authorization failure message")
	return strings.Join(strings.Fields(text), " ")
}

// Detail is Message without the code.
func Detail(err error) string { return strings.TrimPrefix(Message(err), Code(err)+": ") }

// Denied reports whether IAM refused a call.
func Denied(err error) bool {
	code := Code(err)
	return code == "UnauthorizedOperation" || strings.HasPrefix(code, "AccessDenied")
}

// Throttled reports whether a call was turned away for coming too soon.
func Throttled(err error) bool {
	coded, ok := errors.AsType[awserr.Error](err)
	return ok && request.IsErrorThrottle(coded)
}

// Rejected reports whether AWS read a call and refused it for what it asked.
func Rejected(err error) bool {
	failure, ok := errors.AsType[awserr.RequestFailure](err)
	return ok && !Throttled(err) && failure.Code() != request.ErrCodeSerialization &&
		failure.StatusCode() >= http.StatusBadRequest && failure.StatusCode() < http.StatusInternalServerError
}

type callError struct {
	action string
	cause  error
}

func (e *callError) Error() string { return e.action + ": " + Message(e.cause) }
func (e *callError) Unwrap() error { return e.cause }

// Wrap names the IAM action that failed. A missing permission becomes a *cloud.ConfigError.
func Wrap(action string, err error) error {
	switch {
	case err == nil:
		return nil
	case Denied(err):
		return &cloud.ConfigError{Reason: "AccessDenied", Message: fmt.Sprintf("the IAM role is not allowed %s: %s", action, Message(err))}
	}
	return &callError{action, err}
}
