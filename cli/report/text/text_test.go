package text_test

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"joiner.dev/joiner/cli/report/text"
)

var rows = [][]string{{"NODE", "PODS"}, {"ip-10-0-0-1.ec2.internal-a", "3"}, {"short", "12"}}

func TestNarrowTableKeepsBothEndsOfAName(t *testing.T) {
	require.Equal(t, "NODE            PODS\nip-10-…ernal-a  3\nshort           12\n\n", text.Style{Width: 20}.Table(rows))
	require.Contains(t, text.Style{}.Table(rows), rows[1][0], "a pipe gets every letter")
	require.Empty(t, text.Style{}.Table(rows[:1]))
}

func TestParagraphBreaksBetweenWords(t *testing.T) {
	require.Equal(t, "  one two\n  three\n  unbreakable\n", text.Style{Width: 9}.Paragraph(2, "one two three unbreakable"))
}

func TestOnlyTheStyleSteersTheTerminal(t *testing.T) {
	const hostile = "a\x1b[2Jb\r\nc\u202e"
	plain := text.Style{}
	for _, out := range []string{plain.Paint(text.Bad, hostile), plain.Paragraph(0, hostile), plain.Table([][]string{{"A"}, {hostile}})} {
		require.False(t, strings.ContainsAny(out, "\x1b\r\u202e"), "%q", out)
	}
	require.Equal(t, "\x1b[31mno\x1b[0m", text.Style{Colour: true}.Paint(text.Bad, "no"))
}
