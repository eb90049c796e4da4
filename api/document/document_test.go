package document_test

import (
	"encoding/binary"
	"fmt"
	"strings"
	"testing"
	"unicode/utf16"

	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"

	"joiner.dev/joiner/api/document"
)

const clean = "metadata:\n  name: café\n  labels: {a: b, c: d}\nspec:\n  hostNetwork: true\n"

func decode(text string) (pods []corev1.Pod, err error) {
	values, err := document.Split([]byte(text))
	for _, value := range values {
		var pod corev1.Pod
		if _, err := value.Decode(&pod); err != nil {
			return nil, err
		}
		pods = append(pods, pod)
	}
	return pods, err
}

func wide(text string, order binary.AppendByteOrder) string {
	var out []byte
	for _, unit := range utf16.Encode([]rune(text)) {
		out = order.AppendUint16(out, unit)
	}
	return string(out)
}

var spellings = map[string]string{
	"CRLF":            strings.ReplaceAll(clean, "\n", "\r\n"),
	"byte order mark": "\ufeff" + clean,
	"UTF-16LE":        wide("\ufeff"+clean, binary.LittleEndian),
	"UTF-16BE":        wide(clean, binary.BigEndian),
	"empty documents": "---\n# nothing\n---\n" + clean + "---\n---\nnull\n",
	"yes":             strings.Replace(clean, "true", "yes", 1),
	"merge":           "status: {newer: &base {a: x, c: d}}\n" + strings.Replace(clean, "a: b, c: d", "<<: *base, a: b", 1),
	"flow":            "{metadata: {name: café, labels: {a: b, c: d}}, spec: {hostNetwork: true}}",
	"JSON":            "{\n\t\"metadata\": {\"name\": \"caf\\u00e9\", \"labels\": {\"a\": \"b\", \"c\": \"d\"}}, \"spec\": {\"hostNetwork\": true}}",
}

func TestSpellingsGiveTheCleanResult(t *testing.T) {
	want, err := decode(clean)
	require.NoError(t, err)
	require.Equal(t, "café", want[0].Name)
	for name, text := range spellings {
		got, err := decode(text)
		require.NoError(t, err, name)
		require.Equal(t, want, got, name)
	}
}

func aliasBomb(format string) string {
	var text strings.Builder
	text.WriteString("a0: &a0 {x: x}\n")
	for i := 1; i < 20; i++ {
		fmt.Fprintf(&text, "a%d: &a%d "+format+"\n", i, i, strings.Repeat(fmt.Sprintf("*a%d,", i-1), 9))
	}
	return text.String()
}

var faults = [][2]string{
	{"a: [1\n", "not valid YAML"},
	{"```yaml\na: b\n```\n", "line 1: not valid YAML: remove the Markdown code fence"},
	{"a:\n\tb: c\n", "line 2: not valid YAML: indent with spaces"},
	{"a:\u00a0b\nc: d\n", "line 1: not valid YAML: replace the non-breaking space"},
	{"// note\n{\"a\": 1}", "line 1: not valid YAML: a comment starts with #"},
	{"{\n\"a\": [1}", "line 2: not valid JSON"},
	{"---\n---\nspec:\n  nodeselecter: {}\n", `line 4: spec.nodeselecter: unknown field; did you mean "nodeSelector"?`},
	{"spec:\n  Hostname: a\n", "line 2: spec.Hostname: unknown field"},
	{"metadata:\n  labels:\n    a: b\n    a: c\n", "line 4: metadata.labels.a: duplicate key"},
	{"items:\n- kind: Service\n  kind: Pod\n", `line 3: duplicate key "kind"`},
	{"spec: {}\nspec: {}\n", `line 2: duplicate key "spec"`},
	{"{\"spec\": {},\n\"spec\": {}}", "line 2: spec: duplicate key"},
	{"spec:\n  containers:\n  - name: 5\n", "line 3: spec.containers[0].name: expected text in quotes, found 5"},
	{"spec:\n  priority: ${P}\n", "line 2: spec.priority: ${P} was not expanded"},
	{"spec:\n  priority: 99999999999\n", "at most 32 bits"},
	{"spec: {overhead: {cpu: -1}}", "spec.overhead.cpu: must not be negative"},
	{"spec: {overhead: {cpu: 2 GB}}", "expected a quantity"},
	{"spec: {overhead: {cpu: '1e-999999999'}}", "out of range"},
	{"metadata:\n  name: {{ .Values.name }}\n", "line 2: a key must be text"},
	{"a: b\nc: caf\xe9\n", "line 2: not UTF-8"},
	{"a: &a [*a]", "nested deeper"},
	{"a: &a {<<: *a}", "nested deeper"},
	{"a: " + strings.Repeat("[", 200) + strings.Repeat("]", 200), "nested deeper"},
	{"a: &a " + strings.Repeat("x", 1<<16) + "\nb: [" + strings.Repeat("*a,", 300) + "]", "aliases expand"},
}

func TestFaultsAreNamed(t *testing.T) {
	for _, fault := range faults {
		_, err := decode(fault[0])
		require.ErrorContains(t, err, fault[1])
	}
}

func TestAliasBombsAreRefused(t *testing.T) {
	for _, format := range []string{"[%s]", "{<<: [%s]}"} {
		_, err := decode(aliasBomb(format))
		require.ErrorContains(t, err, "aliases expand")
	}
}

func TestLargeListIsReadInPiecesThatKeepTheirLines(t *testing.T) {
	const count = 5000
	item := "- metadata:\n    name: " + strings.Repeat("x", 1000) + "\n# a comment\n"
	text := "first: 1\n---\napiVersion: v1\nitems:\n" + strings.Repeat(item, count) + "kind: List\n---\nlast: 1\n"
	values, err := document.Split([]byte(text))
	require.NoError(t, err)
	var items []document.Value
	for _, value := range values[1 : len(values)-1] {
		items = append(items, value.Items()...)
	}
	require.Len(t, items, count)
	require.Equal(t, 2+3*count, items[count-1].Line)
	require.Equal(t, 7+3*count, values[len(values)-1].Line)

	_, err = document.Split([]byte(strings.Replace(text, "kind: List", "- a: b: c\nkind: List", 1)))
	require.ErrorContains(t, err, fmt.Sprintf("line %d: not valid YAML", 5+3*count))
	_, err = document.Split([]byte("a: [" + strings.Repeat("b,", 3<<20) + "]"))
	require.ErrorContains(t, err, "limit of 4 MiB")
}

func TestEndlessInputIsRefused(t *testing.T) {
	_, err := document.Read(endless{})
	require.ErrorContains(t, err, "limit of 128 MiB")
}

type endless struct{}

func (endless) Read(p []byte) (int, error) { return len(p), nil }

func FuzzDecode(f *testing.F) {
	for _, text := range spellings {
		f.Add(text)
	}
	for _, fault := range faults[:len(faults)-1] {
		f.Add(fault[0])
	}
	f.Fuzz(func(t *testing.T, text string) {
		if _, err := decode(text); err != nil {
			require.NotContains(t, err.Error(), "\n")
		}
	})
}
