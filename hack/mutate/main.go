// Mutate shows that Joiner's checks can fail. It puts known faults back, one at a time and through
// go test -overlay, and reports what catches each: the seeded simulation, or else the named tests.
//
//	go run ./hack/mutate [-seeds 1-200] [-only REGEXP]
package main

import (
	"encoding/json"
	"errors"
	"flag"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
)

// mutation is one fault, as edits to the source.
type mutation struct {
	name  string
	edits []edit
}

// edit replaces a text that must be in the file exactly once.
type edit struct{ file, old, replacement string }

func main() {
	seeds, only := flag.String("seeds", "1-200", "the seeds to try on each fault"), flag.String("only", "", "try only the faults whose name matches")
	flag.Parse()
	if err := run(*seeds, *only); err != nil {
		fmt.Fprintln(os.Stderr, "mutate:", err)
		os.Exit(1)
	}
}

func run(seeds, only string) error {
	wanted, err := regexp.Compile(only)
	if err != nil {
		return err
	}
	var failures []error
	for _, m := range mutations {
		if !wanted.MatchString(m.name) {
			continue
		}
		catcher, err := m.try(seeds)
		if err != nil {
			catcher, failures = "NOT CAUGHT", append(failures, fmt.Errorf("%s: %w", m.name, err))
		}
		fmt.Printf("%-62s %s\n", m.name, catcher)
	}
	return errors.Join(failures...)
}

// apply returns the changed files, by their path from the root.
func (m mutation) apply(root string) (map[string]string, error) {
	files := map[string]string{}
	for _, e := range m.edits {
		if files[e.file] == "" {
			text, err := os.ReadFile(filepath.Join(root, e.file))
			if err != nil {
				return nil, err
			}
			files[e.file] = string(text)
		}
		if n := strings.Count(files[e.file], e.old); n != 1 {
			return nil, fmt.Errorf("%s has %q %d times", e.file, e.old, n)
		}
		files[e.file] = strings.Replace(files[e.file], e.old, e.replacement, 1)
	}
	return files, nil
}

// writeOverlay returns the file that go's -overlay takes.
func (m mutation) writeOverlay(folder string) (string, error) {
	files, err := m.apply(".")
	if err != nil {
		return "", err
	}
	replace := map[string]string{}
	for file, text := range files {
		replace[file] = filepath.Join(folder, strconv.Itoa(len(replace))+".go")
		if err := os.WriteFile(replace[file], []byte(text), 0o600); err != nil {
			return "", err
		}
	}
	text, err := json.Marshal(map[string]map[string]string{"Replace": replace})
	if err != nil {
		return "", err
	}
	overlay := filepath.Join(folder, "overlay.json")
	return overlay, os.WriteFile(overlay, text, 0o600)
}

var (
	failedSeed = regexp.MustCompile(`(seed \d+) fails the check \[(.+?)\]`)
	failedTest = regexp.MustCompile(`(?m)^--- FAIL: (\w+)`)
)

// try returns what catches the fault.
func (m mutation) try(seeds string) (string, error) {
	folder, err := os.MkdirTemp("", "mutate")
	if err != nil {
		return "", err
	}
	defer os.RemoveAll(folder)
	overlay, err := m.writeOverlay(folder)
	if err != nil {
		return "", err
	}
	test := func(packages ...string) []byte {
		command := exec.Command("go", append([]string{"test", "-overlay", overlay, "-vet=off", "-ldflags=-s -w", "-failfast", "-timeout=5m", "-count=1"}, packages...)...)
		command.Env = append(os.Environ(), "SEEDS="+seeds)
		output, _ := command.CombinedOutput() // The output tells.
		return output
	}
	output := test("./test/simulation")
	if match := failedSeed.FindSubmatch(output); match != nil {
		return fmt.Sprintf("check %q, %s", match[2], match[1]), nil
	}
	if strings.Contains(string(output), "[build failed]") {
		return "", fmt.Errorf("it does not compile:\n%s", output)
	}
	if match := failedTest.FindSubmatch(test("./lifecycle", "./scheduler", "./controller")); match != nil {
		return string(match[1]), nil
	}
	return "", errors.New("nothing catches it")
}
