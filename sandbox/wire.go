package sandbox

import (
	"bytes"
	"encoding/binary"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"strconv"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/serializer/protobuf"
	utiljson "k8s.io/apimachinery/pkg/util/json"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/kubernetes/scheme"
)

var (
	protobufCodec = protobuf.NewSerializer(scheme.Scheme, scheme.Scheme)
	protobufMagic = []byte("k8s\x00")
	statusType    = metav1.TypeMeta{APIVersion: "v1", Kind: "Status"}
)

// decode reads JSON or protobuf. An empty body leaves the object as it is.
func decode(data []byte, into runtime.Object) (err error) {
	if bytes.HasPrefix(data, protobufMagic) {
		_, _, err = protobufCodec.Decode(data, nil, into)
	} else if len(data) > 0 {
		err = utiljson.Unmarshal(data, into)
	}
	if err != nil {
		return apierrors.NewBadRequest(err.Error())
	}
	return nil
}

// mediaType is protobuf where client-go asks for it first, since that is several times faster.
func (x *exchange) mediaType() string {
	if x.resource != nil && !x.resource.Custom && strings.HasPrefix(x.http.Header.Get("Accept"), runtime.ContentTypeProtobuf) {
		return runtime.ContentTypeProtobuf
	}
	return runtime.ContentTypeJSON
}

func encode(mediaType string, object runtime.Object) []byte {
	if mediaType == runtime.ContentTypeProtobuf {
		return must(runtime.Encode(protobufCodec, object))
	}
	return must(json.Marshal(object))
}

func must(data []byte, err error) []byte {
	if err != nil {
		panic(fmt.Sprintf("encoding an API object: %v", err))
	}
	return data
}

// frame encodes one event of a watch.
func frame(mediaType string, kind watch.EventType, object runtime.Object) []byte {
	data := encode(mediaType, object)
	if mediaType == runtime.ContentTypeJSON {
		return fmt.Appendf(nil, "{\"type\":%q,\"object\":%s}\n", kind, data)
	}
	event := metav1.WatchEvent{Type: string(kind), Object: runtime.RawExtension{Raw: data}}
	return append(binary.BigEndian.AppendUint32(nil, uint32(event.Size())), must(event.Marshal())...)
}

func (x *exchange) respond(code int, mediaType string, body io.ReadCloser) *http.Response {
	return &http.Response{StatusCode: code, Header: http.Header{"Content-Type": {mediaType}}, Body: body, Request: x.http}
}

func (x *exchange) reply(code int, object runtime.Object) *http.Response {
	return x.respond(code, x.mediaType(), io.NopCloser(bytes.NewReader(encode(x.mediaType(), object))))
}

func (x *exchange) replyJSON(value any) *http.Response {
	return x.respond(http.StatusOK, runtime.ContentTypeJSON, io.NopCloser(bytes.NewReader(must(json.Marshal(value)))))
}

func statusError(code int32, reason metav1.StatusReason, message string) error {
	return &apierrors.StatusError{ErrStatus: metav1.Status{Status: metav1.StatusFailure, Code: code, Reason: reason, Message: message}}
}

func statusOf(err error) *metav1.Status {
	known, ok := errors.AsType[*apierrors.StatusError](err)
	if !ok {
		known = apierrors.NewInternalError(err)
	}
	status := known.Status()
	status.TypeMeta = statusType
	return &status
}

func (x *exchange) failure(err error) *http.Response {
	status := statusOf(err)
	response := x.reply(int(status.Code), status)
	if status.Details != nil && status.Details.RetryAfterSeconds > 0 {
		response.Header.Set("Retry-After", strconv.Itoa(int(status.Details.RetryAfterSeconds)))
	}
	return response
}

func (x *exchange) notServed() *http.Response {
	return x.failure(statusError(http.StatusNotFound, metav1.StatusReasonNotFound, "the server could not find the requested resource"))
}
