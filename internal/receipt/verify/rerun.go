package verify

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/rehearse/rehearse/internal/model/delivery"
	"github.com/rehearse/rehearse/internal/model/finding"
	"github.com/rehearse/rehearse/internal/model/object"
	"github.com/rehearse/rehearse/internal/model/redact"
	"github.com/rehearse/rehearse/internal/receipt"
	"github.com/rehearse/rehearse/internal/sys/oci"
	"github.com/rehearse/rehearse/internal/sys/userfile"
)

// gist is all of a receipt that a run with the same inputs must repeat.
type gist struct {
	Spec struct {
		Result finding.Result `json:"result"`
		// These are compared field by field, whatever they hold.
		Inputs   map[string]any `json:"inputs"`
		Versions map[string]any `json:"versions"`
		Legs     map[string]struct {
			Result      finding.Result `json:"result"`
			ObjectCount int            `json:"objectCount"`
			Sync        string         `json:"sync"`
			Health      string         `json:"health"`
		} `json:"legs"`
		Applications []receipt.Application `json:"applications"`
		Findings     []finding.Finding     `json:"findings"`
		Assumptions  []delivery.Assumption `json:"assumptions"`
		Command      *receipt.Command      `json:"command"`
	} `json:"spec"`
}

// standIn takes the place of a secret value, which no receipt holds and no digest depends on.
const standIn = "given-again-for-a-rerun"

// Rerun repeats a receipt's run with this binary. differences are in what it found or in its inputs, and notes in all
// else.
func Rerun(
	ctx context.Context,
	stored *receipt.Stored,
	progress io.Writer,
) (differences []error, notes []string, err error) {
	var then, now gist
	if err := stored.Decode(&then); err != nil {
		return nil, nil, err
	}

	command, notes, err := commandOf(ctx, then.Spec.Command, stored)
	if err != nil {
		return nil, nil, fmt.Errorf("%s cannot be run again: %w", stored.Place, err)
	}

	command.Stderr = progress
	out, err := command.Output()
	if json.Unmarshal(out, &now) != nil {
		return nil, nil, fmt.Errorf(
			"the rerun ended without a receipt (%w). Run it where the first ran, with the same files",
			err,
		)
	}

	before := then.lines()
	after := now.lines()
	for _, name := range slices.Compact(slices.Sorted(slices.Values(slices.AppendSeq(slices.Collect(maps.Keys(before)), maps.Keys(after))))) {
		told := fmt.Sprintf(
			"it was %s, and is %s in the rerun",
			cmp.Or(before[name], "absent"),
			cmp.Or(after[name], "absent"),
		)
		if before[name] != after[name] && strings.HasPrefix(name, "spec.versions") {
			notes = append(notes, name+": "+told)
		} else if before[name] != after[name] {
			differences = append(differences, oci.Damage{Place: name, Problem: told})
		}
	}

	return differences, notes, nil
}

// notAgain matches the flags with which a receipt could make a rerun write, run a program, or reach a cluster.
var notAgain = regexp.MustCompile(`^--(out|suggest-facts|watch|exec|cluster|context|kubeconfig)(=|$)`)

func commandOf(
	ctx context.Context,
	recorded *receipt.Command,
	stored *receipt.Stored,
) (_ *exec.Cmd, notes []string, err error) {
	if recorded == nil || len(recorded.Args) == 0 || (recorded.Args[0] != "chart" && recorded.Args[0] != "walk") {
		return nil, nil, errors.New("no chart or walk command repeats it. If a suite made it, run that again")
	}

	args := []string{recorded.Args[0], "-o", "json"}
	for _, arg := range recorded.Args[1:] {
		if notAgain.MatchString(arg) && arg != "--cluster="+receipt.Embedded {
			return nil, nil, fmt.Errorf("it has the flag %s, which a rerun never takes", arg)
		}
		if strings.Contains(arg, redact.Mask) {
			notes = append(notes, "a made-up value took the place of the secret in "+arg)
		}
		args = append(args, strings.ReplaceAll(arg, redact.Mask, standIn))
	}

	self, err := os.Executable()
	command := exec.CommandContext(ctx, self, args...)
	command.Cancel = func() error { return command.Process.Signal(os.Interrupt) }
	// Its paths count from where it ran, if the receipt still lies where it was written.
	if dir := filepath.Join(stored.Dir, recorded.Dir); stored.Dir != "" && recorded.Dir != "" {
		if _, err := os.Stat(
			filepath.Join(dir, args[len(args)-1]),
		); err == nil ||
			filepath.IsAbs(args[len(args)-1]) && userfile.IsDir(dir) {
			command.Dir = dir
		}
	}
	return command, notes, err
}

// lines gives each part of the gist by its name.
func (g gist) lines() map[string]string {
	spec := g.Spec
	lines := map[string]string{"spec.result": string(spec.Result)}
	recorded := map[string]any{"inputs": spec.Inputs, "versions": spec.Versions}
	object.Walk(recorded, func(path object.Path, value any) bool {
		switch value.(type) {
		case map[string]any, []any:
		default:
			// That one differs wherever a value is generated.
			if path.Last() != "renderSHA256" {
				name := "spec." + path.String()
				if file, named := object.Fields("name").Get(path[:len(path)-1].Get(recorded)).(string); named &&
					path.Last() == "sha256" &&
					len(path) > 3 {
					name += " (" + file + ")"
				}
				lines[name] = fmt.Sprint(value)
			}
		}
		return true
	})

	for name, leg := range spec.Legs {
		lines["spec.legs."+name] = strings.TrimSpace(
			fmt.Sprintf("%s with %d objects %s %s", leg.Result, leg.ObjectCount, leg.Sync, leg.Health),
		)
	}

	for _, app := range spec.Applications {
		lines["spec.applications["+app.Name+"]"] = fmt.Sprintf(
			"%s with %d objects %s %s",
			app.Result,
			app.ObjectCount,
			app.Sync,
			app.Health,
		)
	}

	for _, f := range spec.Findings {
		if f.Severity != finding.Note {
			lines[fmt.Sprintf("spec.findings[%s on %s]", f.Rule, cmp.Or(f.Object, &object.Ref{Kind: "the", Name: "whole"}))] = fmt.Sprint(
				f.Severity,
				" in ",
				f.Phase,
				" ",
				f.Legs,
			)
		}
	}

	for _, assumption := range spec.Assumptions {
		lines["spec.assumptions["+assumption.Object.String()+"]"] = "made"
	}

	return lines
}
