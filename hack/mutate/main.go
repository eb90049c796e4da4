// Mutate shows that Joiner's checks can fail. It puts known faults back, one at a time, and reports what
// catches each: the seeded simulation, or else the named tests. The source tree is not changed.
//
//	go run ./hack/mutate [-seeds 1-200] [-only REGEXP]
package main

import (
	"errors"
	"flag"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
)

// suites are the packages whose tests are tried, in order.
var suites = []string{"test/simulation", "lifecycle", "controller", "controller/evict", "scheduler"}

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
	folder, err := os.MkdirTemp("", "mutate")
	if err != nil {
		return err
	}
	defer os.RemoveAll(folder)
	if err := build(folder); err != nil {
		return err
	}
	if catcher := (mutation{}).try(folder, seeds); catcher != "" {
		return fmt.Errorf("without any fault, this fails already: %s", catcher)
	}
	var failures []error
	for _, m := range mutations {
		if !wanted.MatchString(m.name) {
			continue
		}
		catcher := m.try(folder, seeds)
		if catcher == "" {
			catcher, failures = "NOT CAUGHT", append(failures, fmt.Errorf("nothing catches %q", m.name))
		}
		fmt.Printf("%-62s %s\n", m.name, catcher)
	}
	return errors.Join(failures...)
}

// build compiles the suites once, with every fault behind a switch.
func build(folder string) error {
	overlay, err := writeOverlay(folder)
	if err != nil {
		return err
	}
	args := []string{"test", "-c", "-o", folder + "/", "-overlay", overlay, "-vet=off"}
	for _, suite := range suites {
		args = append(args, "./"+suite)
	}
	if output, err := exec.Command("go", args...).CombinedOutput(); err != nil {
		return fmt.Errorf("building: %w\n%s", err, output)
	}
	return nil
}

var (
	failedSeed = regexp.MustCompile(`(seed \d+) fails the check \[(.+?)\]`)
	failedTest = regexp.MustCompile(`(?m)^--- FAIL: (\w+)`)
)

// try returns what catches the fault, or "".
func (m mutation) try(folder, seeds string) string {
	for _, suite := range suites {
		test := exec.Command(filepath.Join(folder, filepath.Base(suite)+".test"), "-test.failfast", "-test.short", "-test.timeout=5m")
		test.Dir, test.Env = suite, append(os.Environ(), "SEEDS="+seeds, switchVariable+"="+m.name)
		output, _ := test.CombinedOutput() // The output tells.
		if match := failedSeed.FindSubmatch(output); match != nil {
			return fmt.Sprintf("check %q, %s", match[2], match[1])
		}
		if match := failedTest.FindSubmatch(output); match != nil {
			return string(match[1])
		}
	}
	return ""
}
