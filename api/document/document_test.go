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
	err = document.Each([]byte(text), func(value document.Value) error {
		pods = append(pods, corev1.Pod{})
		_, err := value.Decode(&pods[len(pods)-1])
		return err
	})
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
	"UTF-16BE":        wide("\ufeff"+clean, binary.BigEndian),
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
	{"```yaml\na: b\n```\n", "line 1: not valid YAML or JSON: remove the Markdown code fence"},
	{"a:\n\tb: c\n", `line 2: not valid YAML or JSON: indent with spaces`},
	{"a: b\nc:\u00a0d\ne: f\n", "line 2: not valid YAML or JSON: replace the non-breaking space"},
	{"// note\n{\"a\": 1}", "line 1: not valid YAML or JSON: a comment starts with #"},
	{"{\n\"a\": [1}", "not valid YAML or JSON"},
	{"{}\n{}\n]", "line 3: not valid JSON"},
	{"{\"spec\":\n{\"priority\": true}}", "line 2: spec.priority: expected a whole number"},
	{"spec:\n  containers: {name: a}", `line 2: spec.containers: expected a list, found {"name":"a"}`},
	{"spec: [a]", "line 1: spec: expected a map"},
	{"metadata:\n  creationTimestamp: noon", `line 2: metadata.creationTimestamp: expected a value of type Time, found "noon"`},
	{"spec: {priority: .inf}", "spec.priority: expected a whole number of at most 32 bits, found +Inf"},
	{"---\n---\nspec:\n  nodeselecter: {}\n", `line 4: spec.nodeselecter: unknown field (did you mean nodeSelector?)`},
	{"spec:\n  Hostname: a\n", "line 2: spec.Hostname: unknown field"},
	{"metadata:\n  labels:\n    a: b\n    a: c\n", "line 4: metadata.labels.a: duplicate key"},
	{"items:\n- kind: Service\n  kind: Pod\n", `line 3: kind: duplicate key`},
	{"spec: {}\nspec: {}\n", `line 2: spec: duplicate key`},
	{"{\"spec\": {},\n\"spec\": {}}", "line 2: spec: duplicate key"},
	{"spec:\n  containers:\n  - name: 5\n", "line 3: spec.containers[0].name: expected text in quotes, found 5"},
	{"spec:\n  priority: ${P}\n", "line 2: spec.priority: ${P} was not expanded"},
	{"spec:\n  priority: 99999999999\n", "at most 32 bits"},
	{"spec: {overhead: {cpu: -1}}", "spec.overhead.cpu: must not be negative"},
	{"spec: {overhead: {cpu: 2 GB}}", "expected a quantity"},
	{"spec: {overhead: {cpu: '1e-999999999'}}", "out of range"},
	{"metadata:\n  name: {{ .Values.name }}\n", "line 2: a key must be text"},
	{"a: b\nc: caf\xe9\n", "line 2: not UTF-8"},
	{strings.Repeat(`{"kind": "List", "items": [`, 60) + strings.Repeat("]}", 60), "nested deeper"},
	{"a: &a [*a]", "contains itself"},
	{"a: &a {<<: *a}", "contains itself"},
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

func TestListsGiveTheirItemsWithTheirLines(t *testing.T) {
	name := strings.Repeat("x", 1000)
	for _, count := range []int{3, 5000} {
		for _, c := range []struct{ before, item, after string }{
			{"kind: Pod\n---\napiVersion: v1\nitems:\n", "- kind: Pod\n  metadata: {name: " + name + "}\n# a comment\n", "- kind: Pod\nkind: List\n"},
			{"{\"kind\": \"Pod\"}\n{\"kind\": \"PodList\",\n\"metadata\": {},\n\"items\": [\n", "{\n\"metadata\": {\"name\": \"" + name + "\"}\n},\n", "{}]}"},
			{"[{\"kind\": \"Pod\"},\n\n\n\n", "{\"kind\": \"Pod\",\n\"metadata\": {\"name\": \"" + name + "\"}\n},\n", "{\"kind\": \"Pod\"}]"},
		} {
			text := c.before + strings.Repeat(c.item, count) + c.after
			var items []document.Value
			require.NoError(t, document.Each([]byte(text), func(item document.Value) error {
				require.Equal(t, "Pod", item.Field("kind").Text())
				items = append(items, item)
				return nil
			}))
			require.Len(t, items, count+2)
			require.Equal(t, 5+3*count, items[count+1].Line())
			require.Equal(t, 3+3*count, items[count].Field("metadata").Line())
		}
	}
}

func TestLargeInputIsRefusedWithItsLine(t *testing.T) {
	items := "kind: List\nitems:\n" + strings.Repeat("- metadata: {name: "+strings.Repeat("x", 1000)+"}\n", 5000)
	var keys strings.Builder
	for i := range 5001 {
		fmt.Fprintf(&keys, "k%d: 1\n", i)
	}
	for _, fault := range [][2]string{
		{items + "- a: b: c\n", "line 5003: not valid YAML"},
		{"a: [" + strings.Repeat("b,", 3<<20) + "]", "line 1: a YAML document or List item is larger than the limit of 4 MiB"},
		{"\n{\"a\": \"" + strings.Repeat("b", 17<<20) + "\"}", "line 2: a JSON document or List item is larger than the limit of 16 MiB"},
		{"{\"items\": [\n" + strings.Repeat(" ", 5<<20) + "\n{}", "line 3: not valid JSON: unexpected EOF"},
		{"spec: {containers: [" + strings.Repeat("{},", 50_001) + "]}", "spec.containers: longer than the limit"},
		{keys.String(), "line 1: a map has more keys than the limit"},
	} {
		_, err := decode(fault[0])
		require.ErrorContains(t, err, fault[1])
	}
}

func TestScalarsAreReadAsKubectlReadsThem(t *testing.T) {
	pods, err := decode("metadata: {labels: {day: 2026-01-02, 80: 'no', on: nope}}\nspec: {hostPID: On, volumes: [{secret: {defaultMode: 0644}}]}")
	require.NoError(t, err)
	require.Equal(t, map[string]string{"day": "2026-01-02", "80": "no", "on": "nope"}, pods[0].Labels)
	require.True(t, pods[0].Spec.HostPID)
	require.EqualValues(t, 0o644, *pods[0].Spec.Volumes[0].Secret.DefaultMode)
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
