package userdata

import (
	"bytes"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"mime"
	"mime/multipart"
	"net/mail"
	"net/textproto"
	"regexp"
	"strings"
)

const (
	typeScript     = `text/x-shellscript; charset="us-ascii"`
	typeNodeConfig = "application/node.eks.aws"
)

var (
	startsWithHeaders = regexp.MustCompile(`(?i)^(mime-version|content-type):`)
	namesNodeConfig   = regexp.MustCompile(`(?m)(^|[{,])\s*"?apiVersion"?\s*:\s*["']?node\.eks\.aws/`)
)

type part struct {
	header textproto.MIMEHeader
	body   []byte
}

func newPart(contentType string, body []byte) part {
	return part{textproto.MIMEHeader{"Content-Type": {contentType}}, body}
}

// userParts reads a user's user data: a MIME archive, or one bare document.
func userParts(own string) ([]part, error) {
	own = strings.TrimLeft(own, " \t\r\n")
	switch {
	case own == "":
		return nil, nil
	case startsWithHeaders.MatchString(own):
		parts, err := archiveParts(own)
		if err != nil {
			return nil, fmt.Errorf("is not valid MIME: %q", err.Error())
		}
		return parts, nil
	case strings.HasPrefix(own, "#cloud-config"):
		return []part{newPart("text/cloud-config", []byte(own))}, nil
	case strings.HasPrefix(own, "#cloud-boothook"):
		return []part{newPart("text/cloud-boothook", []byte(own))}, nil
	case !strings.HasPrefix(own, "#!") && namesNodeConfig.MatchString(own):
		return []part{newPart(typeNodeConfig, []byte(own))}, nil
	}
	return []part{newPart(typeScript, []byte(own))}, nil
}

func archiveParts(own string) ([]part, error) {
	message, err := mail.ReadMessage(strings.NewReader(own))
	if err != nil {
		return nil, err
	}
	mediaType, parameters, err := mime.ParseMediaType(message.Header.Get("Content-Type"))
	if err != nil {
		return nil, err
	}
	if !strings.HasPrefix(mediaType, "multipart/") {
		body, err := io.ReadAll(message.Body)
		only := newPart(mime.FormatMediaType(mediaType, parameters), body)
		if encoding := message.Header.Get("Content-Transfer-Encoding"); encoding != "" {
			only.header.Set("Content-Transfer-Encoding", strings.Join(strings.FieldsFunc(encoding, notPrintable), ""))
		}
		return []part{only}, err
	}
	var parts []part
	for reader := multipart.NewReader(message.Body, parameters["boundary"]); ; {
		next, err := reader.NextRawPart()
		// The reader gives a bare EOF after the closing boundary, and a wrapped one if there is none.
		if err == io.EOF { //nolint:errorlint // see above
			return parts, nil
		}
		if errors.Is(err, io.EOF) {
			return nil, errors.New("the closing boundary is missing")
		}
		if err != nil {
			return nil, err
		}
		body, err := io.ReadAll(next)
		if err != nil {
			return nil, fmt.Errorf("part %d does not end with a boundary", len(parts)+1)
		}
		parts = append(parts, part{next.Header, body})
	}
}

func notPrintable(r rune) bool { return r <= ' ' || r > '~' }

// archive puts ours after the user's parts, because later ones win.
func archive(own string, ours part) ([]byte, error) {
	parts, err := userParts(own)
	if err != nil {
		return nil, err
	}
	// The boundary is a hash of the parts, so none of them can contain it.
	sum := sha256.Sum256(append([]byte(own), ours.body...))
	var out bytes.Buffer
	writer := multipart.NewWriter(&out)
	if err := writer.SetBoundary(fmt.Sprintf("%x", sum[:16])); err != nil {
		return nil, err
	}
	fmt.Fprintf(&out, "MIME-Version: 1.0\r\nContent-Type: multipart/mixed; boundary=%q\r\n\r\n", writer.Boundary())
	for _, p := range append(parts, ours) {
		body, err := writer.CreatePart(p.header)
		if err != nil {
			return nil, err
		}
		if _, err := body.Write(p.body); err != nil {
			return nil, err
		}
	}
	err = writer.Close()
	return out.Bytes(), err
}
