package client

import (
	"reflect"
	"strings"

	"github.com/aws/aws-sdk-go/aws/awserr"
	"github.com/aws/aws-sdk-go/aws/request"
)

// codeReadOnly is the error code of a write that was stopped before it was sent.
const codeReadOnly = "ReadOnly"

func reads(operation string) bool {
	return strings.HasPrefix(operation, "Describe") || strings.HasPrefix(operation, "Get") || strings.HasPrefix(operation, "List")
}

func isDryRun(r *request.Request) bool {
	field := reflect.Indirect(reflect.ValueOf(r.Params)).FieldByName("DryRun")
	return field.IsValid() && !field.IsNil() && field.Elem().Bool()
}

// refuseWrites is the last line of defence: callers in read-only mode do not try to write.
func refuseWrites(r *request.Request) {
	if !reads(r.Operation.Name) && !isDryRun(r) {
		r.Error = awserr.New(codeReadOnly, r.Operation.Name+" is not sent in read-only mode", nil)
	}
}
