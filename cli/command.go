package cli

import (
	"cmp"
	"errors"
	"flag"
	"fmt"
	"io"
	"os"
	"regexp"
	"slices"
	"strings"

	"joiner.dev/joiner/api/suggest"
	"joiner.dev/joiner/cli/report/text"
)

// usualWidth is the width of help that does not go to a terminal.
const usualWidth = 80

// shortNames are the flags that also answer to one letter, as kubectl's do.
var shortNames = map[string]string{"filename": "f", "namespace": "n", "output": "o"}

// Command describes a command line.
type Command struct {
	// Name is the words that start it.
	Name string
	// Help comes before the flags. Its lines are wrapped, unless they are indented.
	Help   string
	Groups []Group
	// Arguments is the most that it takes beside flags.
	Arguments int
	// Commands are the words that start another command line if they follow Name.
	Commands []string
	// Environment lets a variable stand in for each flag that is not given.
	Environment bool
}

// Group is some flags under one heading.
type Group struct {
	Title string
	Flags *flag.FlagSet
}

// NewGroup returns the flags that add declares.
func NewGroup(title string, add func(*flag.FlagSet)) Group {
	flags := flag.NewFlagSet(title, flag.ContinueOnError)
	add(flags)
	return Group{title, flags}
}

// Only returns some of the group's flags.
func (g Group) Only(names ...string) Group {
	return NewGroup(g.Title, func(flags *flag.FlagSet) {
		for _, name := range names {
			f := g.Flags.Lookup(name)
			flags.Var(f.Value, name, f.Usage)
		}
	})
}

// Parsed is what a command line held, beside the values of its flags.
type Parsed struct {
	Arguments []string
	// Given holds the long names of the flags that were there.
	Given map[string]bool
}

// Parse reads flags and arguments, in any order. For --help it writes the help and gives flag.ErrHelp.
func (c Command) Parse(args []string, out io.Writer) (Parsed, error) {
	all, long := flag.NewFlagSet(c.Name, flag.ContinueOnError), map[string]string{}
	all.SetOutput(io.Discard)
	for f := range c.Flags {
		all.Var(f.Value, f.Name, "")
		if short, ok := shortNames[f.Name]; ok {
			all.Var(f.Value, short, "")
			long[short] = f.Name
		}
	}
	parsed := Parsed{Given: map[string]bool{}}
	for ; len(args) > 0; args = all.Args()[min(1, all.NArg()):] {
		switch err := all.Parse(args); {
		case errors.Is(err, flag.ErrHelp):
			c.writeHelp(out)
			return parsed, err
		case err != nil:
			return parsed, Usagef("%s; see %s --help", c.reword(err), c.Name)
		case slices.Contains(c.Commands, all.Arg(0)):
			return parsed, Usagef("the command comes before its flags, as in: %s %s [flags]", c.Name, all.Arg(0))
		case all.NArg() > 0 && len(parsed.Arguments) == c.Arguments:
			return parsed, Usagef("unexpected argument %q; see %s --help", all.Arg(0), c.Name)
		case all.NArg() > 0:
			parsed.Arguments = append(parsed.Arguments, all.Arg(0))
		}
	}
	all.Visit(func(f *flag.Flag) { parsed.Given[cmp.Or(long[f.Name], f.Name)] = true })
	if c.Environment {
		return parsed, c.readEnvironment(parsed.Given)
	}
	return parsed, nil
}

// VariableOf returns the environment variable that stands in for a flag.
func VariableOf(name string) string { return strings.ToUpper(strings.ReplaceAll(name, "-", "_")) }

func (c Command) readEnvironment(given map[string]bool) error {
	for f := range c.Flags {
		// KUBECONFIG is a list of files, and is read where they are.
		if value := os.Getenv(VariableOf(f.Name)); value != "" && !given[f.Name] && f.Name != "kubeconfig" {
			if err := f.Value.Set(value); err != nil {
				return Usagef("invalid value %q in the variable %s (--%s): %w", value, VariableOf(f.Name), f.Name, err)
			}
			given[f.Name] = true
		}
	}
	return nil
}

// Flags yields the flags of all groups.
func (c Command) Flags(yield func(*flag.Flag) bool) {
	more := true
	for _, group := range c.Groups {
		group.Flags.VisitAll(func(f *flag.Flag) { more = more && yield(f) })
	}
}

var oneDash = regexp.MustCompile(`(for flag|for|argument:) -([a-z][a-z-]+)`)

// reword gives a flag in the flag package's message its two dashes, and an unknown one a suggestion.
func (c Command) reword(err error) string {
	name, unknown := strings.CutPrefix(err.Error(), "flag provided but not defined: -")
	if !unknown {
		return oneDash.ReplaceAllString(err.Error(), "$1 --$2")
	}
	var names []string
	for f := range c.Flags {
		names = append(names, "--"+f.Name)
	}
	if len(name) > 1 {
		name = "-" + name
	}
	return "unknown flag -" + name + suggest.Hint("-"+name, names)
}

func (c Command) writeHelp(out io.Writer) {
	style := StyleOf(out)
	style.Width = min(cmp.Or(style.Width, usualWidth), 120)
	var help strings.Builder
	for line := range strings.Lines(c.Help) {
		if strings.HasPrefix(line, " ") {
			help.WriteString(line)
		} else {
			help.WriteString(style.Paragraph(0, line))
		}
	}
	for _, group := range c.Groups {
		help.WriteString("\n" + style.Paint(text.Strong, group.Title+":") + "\n")
		group.Flags.VisitAll(func(f *flag.Flag) {
			described := Describe(f)
			if described.Default != "" {
				described.Meaning += " (default: " + described.Default + ")"
			}
			fmt.Fprintf(&help, "  %s\n%s", described.Synopsis, style.Paragraph(6, described.Meaning))
		})
	}
	fmt.Fprint(out, help.String())
}

// Description is a flag as the help and the manual show it.
type Description struct{ Synopsis, Meaning, Default string }

var zeroUnits = strings.NewReplacer("h0m0s", "h", "m0s", "m")

// Describe leaves out a default that is empty, false or zero.
func Describe(f *flag.Flag) Description {
	value, meaning := flag.UnquoteUsage(f)
	value = cmp.Or(map[string]string{"int": "number", "float": "number"}[value], value)
	d := Description{Synopsis: strings.TrimSpace("--" + f.Name + " " + strings.ToUpper(value)), Meaning: meaning}
	if short, ok := shortNames[f.Name]; ok {
		d.Synopsis = "-" + short + ", " + d.Synopsis
	}
	if f.DefValue != "0" && f.DefValue != "false" {
		d.Default = zeroUnits.Replace(f.DefValue)
	}
	return d
}
