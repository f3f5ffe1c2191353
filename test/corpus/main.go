// Command corpus rehearses real charts and fails on a crash, a time-out or a result without a cause.
// With -scenarios it runs the reference scenarios instead, and checks their verdicts. With -mutants it breaks the
// charts. With -out and -against it shows that a change to the code has changed no receipt.
package main

import (
	"errors"
	"flag"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/rehearse/rehearse/internal/diagnose/rules"
	"github.com/rehearse/rehearse/internal/model/finding"
	"github.com/rehearse/rehearse/test/scenario"
)

type options struct {
	binary, out string
	data        scenario.Data
	only        *regexp.Regexp
	with        []string
}

func main() {
	binary := flag.String("binary", "bin/rehearse", "the binary to run")
	data := flag.String("data", "../shared", "the folder that holds corpus/ and scenarios/")
	out := flag.String("out", "", "keep each receipt in this folder")
	against := flag.String("against", "", "require that each receipt in -out is as in this folder, but for times")
	cases := flag.Bool("cases", false, "run the known cases, which need no data folder")
	only := flag.String("only", "", "run only what matches this regular expression")
	scenarios := flag.Int("scenarios", 0,
		"run the reference scenarios this many times, and require the same findings each time")
	mutants := flag.Int("mutants", 0,
		"break each chart that passes in up to this many ways, and require a finding for each")
	with := flag.String("with", "", "further flags for each run, with spaces between them")
	busy := flag.Bool("busy", false, "keep every core busy meanwhile")
	flag.Parse()

	o := options{
		binary: *binary,
		out:    *out,
		data:   scenario.Data(*data),
		only:   regexp.MustCompile(*only),
		with:   strings.Fields(*with),
	}
	if *busy {
		keepCoresBusy()
	}

	err := o.data.Check()
	switch {
	case *cases:
		err = o.runCases()
	case err != nil: // every other mode needs the data folder
	case *scenarios > 0:
		err = o.runScenarios(*scenarios)
	case *mutants > 0:
		err = o.runMutants(*mutants)
	default:
		err = o.runCorpus()
	}

	if *against != "" {
		err = errors.Join(err, compareFolders(*against, *out))
	}

	if err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
}

func (o options) runCorpus() error {
	runs, err := listRuns(o.data)
	if err != nil {
		return err
	}

	var failures []error
	counts := map[string]map[string]int{}
	for _, run := range runs {
		if !o.only.MatchString(run.name) {
			continue
		}

		outcome, err := o.run(run.name, false, run.args)
		if err != nil {
			return err
		}

		result, problem := judge(outcome)
		if problem != "" {
			failures = append(failures, fmt.Errorf("%s: %s", run.name, problem))
		}
		if counts[run.group] == nil {
			counts[run.group] = map[string]int{}
		}

		counts[run.group][result]++
		fired := strings.Join(rulesOf(outcome), " ")
		fmt.Printf("%-72s %-8s %5.1fs  %s\n", run.name, result, outcome.Took.Seconds(), fired)
	}

	for _, group := range []string{defaults, ciValues, upgrades} {
		fmt.Printf("%s: %v\n", group, counts[group])
	}

	return errors.Join(failures...)
}

// run starts rehearse once. With -out it keeps the receipt and the log.
func (o options) run(name string, sampleMemory bool, args []string) (scenario.Outcome, error) {
	command := "chart"
	if strings.HasPrefix(name, "walk ") {
		command = "walk"
	}

	outcome, err := scenario.RunCommand(o.binary, sampleMemory, command, slices.Concat(args, o.with)...)
	if err != nil || o.out == "" {
		return outcome, err
	}

	file := filepath.Join(o.out, strings.NewReplacer("/", "-", " ", "-").Replace(name))
	return outcome, errors.Join(
		os.MkdirAll(o.out, 0o755),
		os.WriteFile(file+".json", outcome.Stdout, 0o644),
		os.WriteFile(file+".log", []byte(outcome.Stderr), 0o644),
	)
}

// judge accepts any verdict that has a cause, and a chart that Helm itself refuses to render.
func judge(outcome scenario.Outcome) (result, problem string) {
	if outcome.Spec == nil {
		if strings.Contains(outcome.Stderr, "does not render with these values") {
			return "refused", ""
		}
		return "crash", outcome.Stderr
	}

	for _, f := range outcome.Spec.Findings {
		if f.Rule == rules.NoCause.ID || f.Rule == rules.TimedOut.ID {
			problem = f.Message
		}
	}
	return string(outcome.Spec.Result), problem
}

// rulesOf lists, once each, the rules that gave more than a note.
func rulesOf(outcome scenario.Outcome) (ids []string) {
	if outcome.Spec == nil {
		return nil
	}

	for _, f := range outcome.Spec.Findings {
		if f.Severity != finding.Note && !slices.Contains(ids, string(f.Rule)) {
			ids = append(ids, string(f.Rule))
		}
	}
	return ids
}
