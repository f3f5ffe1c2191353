package main

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"sigs.k8s.io/yaml"
)

// casesDir holds the tiny charts that each have one fault, and their repaired twins.
const casesDir = "test/e2e/testdata/cases"

// runCases rehearses both charts of each case. It is for -out and -against: test/e2e checks the verdicts.
func (o options) runCases() error {
	descriptions, err := filepath.Glob(filepath.Join(casesDir, "*", "case.yaml"))
	if err != nil || len(descriptions) == 0 {
		return fmt.Errorf("there is no case in %s. Run this from the repository's root", casesDir)
	}

	var failures []error
	for _, description := range descriptions {
		args, err := argsOfCase(description)
		if err != nil {
			return err
		}

		dir := filepath.Dir(description)
		for _, twin := range []string{"chart", "fixed"} {
			name := filepath.Base(dir) + " " + twin
			if !o.only.MatchString(name) {
				continue
			}

			outcome, err := o.run(name, false, slices.Concat(args, []string{filepath.Join(dir, twin)}))
			if err != nil {
				return err
			}

			result, problem := judge(outcome)
			if problem != "" {
				failures = append(failures, fmt.Errorf("%s: %s", name, problem))
			}

			fmt.Printf("%-48s %-8s %s\n", name, result, strings.Join(rulesOf(outcome), " "))
		}
	}

	return errors.Join(failures...)
}

// argsOfCase returns a case's arguments, with each path in its folder made relative to the repository's root.
func argsOfCase(description string) ([]string, error) {
	text, err := os.ReadFile(description)
	if err != nil {
		return nil, err
	}

	var described struct {
		Args []string `json:"args"`
	}
	if err := yaml.Unmarshal(text, &described); err != nil {
		return nil, fmt.Errorf("%s: %w", description, err)
	}

	for i, arg := range described.Args {
		if path := filepath.Join(filepath.Dir(description), arg); exists(path) {
			described.Args[i] = path
		}
	}
	return described.Args, nil
}
