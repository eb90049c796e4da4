package cli

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"
	"strings"

	"github.com/spf13/pflag"

	"joiner.dev/joiner/api/suggest"
	"joiner.dev/joiner/cli/report/text"
)

// usualWidth is the width of help that does not go to a terminal.
const usualWidth = 80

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
	Flags *pflag.FlagSet
}

// NewGroup returns the flags that add declares.
func NewGroup(title string, add func(*pflag.FlagSet)) Group {
	flags := pflag.NewFlagSet(title, pflag.ContinueOnError)
	add(flags)
	return Group{title, flags}
}

// Only returns some of the group's flags.
func (g Group) Only(names ...string) Group {
	return NewGroup(g.Title, func(flags *pflag.FlagSet) {
		for _, name := range names {
			flags.AddFlag(g.Flags.Lookup(name))
		}
	})
}

// Parse reads flags and arguments, in any order. For --help it writes the help and gives pflag.ErrHelp.
func (c Command) Parse(args []string, out io.Writer) (*pflag.FlagSet, error) {
	flags := pflag.NewFlagSet(c.Name, pflag.ContinueOnError)
	flags.Usage = func() { c.writeHelp(out) }
	for _, group := range c.Groups {
		flags.AddFlagSet(group.Flags)
	}
	err := flags.Parse(args)
	unknown, isUnknown := errors.AsType[*pflag.NotExistError](err)
	switch {
	case errors.Is(err, pflag.ErrHelp):
		return nil, err
	case slices.Contains(c.Commands, flags.Arg(0)):
		return nil, Usagef("the command comes before its flags, as in: %s %s [flags]", c.Name, flags.Arg(0))
	case isUnknown:
		return nil, Usagef("unknown flag %s; see %s --help", withHint(unknown, flags), c.Name)
	case err != nil:
		return nil, Usagef("%w; see %s --help", err, c.Name)
	case flags.NArg() > c.Arguments:
		return nil, Usagef("unexpected argument %q; see %s --help", flags.Arg(c.Arguments), c.Name)
	case c.Environment:
		return flags, readEnvironment(flags)
	}
	return flags, nil
}

// withHint returns an unknown flag as it was typed, and the known flag nearest to it.
func withHint(unknown *pflag.NotExistError, flags *pflag.FlagSet) string {
	var names []string
	flags.VisitAll(func(f *pflag.Flag) { names = append(names, "--"+f.Name) })
	if letters, _, _ := strings.Cut(unknown.GetSpecifiedShortnames(), "="); letters != "" {
		return "-" + letters + suggest.Hint("--"+letters, names)
	}
	typed := "--" + unknown.GetSpecifiedName()
	return typed + suggest.Hint(typed, names)
}

// readEnvironment sets each flag that was not given from its variable: --cluster-name from CLUSTER_NAME.
func readEnvironment(flags *pflag.FlagSet) (err error) {
	flags.VisitAll(func(f *pflag.Flag) {
		variable := strings.ToUpper(strings.ReplaceAll(f.Name, "-", "_"))
		// KUBECONFIG is a list of files, and is read where they are.
		if value := os.Getenv(variable); value != "" && !f.Changed && f.Name != "kubeconfig" {
			if invalid := flags.Set(f.Name, value); invalid != nil {
				err = Usagef("in the variable %s: %w", variable, invalid)
			}
		}
	})
	return err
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
		group.Flags.VisitAll(func(f *pflag.Flag) {
			if f.Hidden {
				return
			}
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
func Describe(f *pflag.Flag) Description {
	value, meaning := pflag.UnquoteUsage(f)
	value = cmp.Or(map[string]string{"int": "number", "float": "number"}[value], value)
	d := Description{Synopsis: strings.TrimSpace("--" + f.Name + " " + strings.ToUpper(value)), Meaning: meaning}
	if f.Shorthand != "" {
		d.Synopsis = "-" + f.Shorthand + ", " + d.Synopsis
	}
	if !slices.Contains([]string{"0", "false", "[]"}, f.DefValue) {
		d.Default = zeroUnits.Replace(f.DefValue)
	}
	return d
}
