package report

import (
	"fmt"
	"maps"
	"path/filepath"
	"slices"
	"strings"

	"github.com/rehearse/rehearse/internal/model/object"
	"github.com/rehearse/rehearse/internal/receipt"
	"github.com/rehearse/rehearse/internal/render/bundle"
)

// Render says what `rehearse render` wrote.
func Render(index *bundle.Index, dir string, removed []string, style Style) string {
	p := &page{Style: style}
	origin := strings.TrimSpace(index.Origin.Name + " " + index.Origin.Version)
	p.title(origin, fmt.Sprintf("namespace %s, sha256 %.12s", index.Namespace, index.SHA256))

	written := fmt.Sprintf("%s in %s, and %s apart in %s",
		Count(len(index.Objects), "object"), filepath.Join(dir, bundle.ManifestsDir),
		Count(len(index.Secrets), "Secret"), filepath.Join(dir, bundle.SecretsDir))
	p.line(2, Printable(written))

	var generated []string
	for _, secret := range index.Secrets {
		generated = append(generated, generatedFields(secret.Key(), secret.Generated)...)
	}
	for _, entry := range index.Objects {
		generated = append(generated, generatedFields(entry.Key(), entry.Generated)...)
	}

	var canonical []string
	for _, change := range index.Canonicalized {
		canonical = append(canonical, fmt.Sprintf("%s: %s is %s", change.Object, change.Field, asJSON(change.Value)))
	}

	p.list("Cannot be reproduced: each render makes these anew. Give them in the values", generated)
	p.list("Canonicalized, as the API server stores them", canonical)
	p.list("Removed, as this render no longer has them", removed)
	return p.String()
}

// generatedFields returns a line for each generated field of an object, with its origins if they are known.
func generatedFields(key object.Key, origins map[string][]string) (lines []string) {
	for _, field := range slices.Sorted(maps.Keys(origins)) {
		line := fmt.Sprintf("%s: %s, from %s", key, field, strings.Join(origins[field], ", "))
		lines = append(lines, strings.TrimSuffix(line, ", from "))
	}
	return lines
}

// Apply says what came of `rehearse apply`.
func Apply(r *receipt.Apply, style Style) string {
	spec := r.Spec
	p := &page{Style: style}
	objects := Count(spec.ObjectCount, "object")
	p.title(r.Metadata.Name, fmt.Sprintf("%s from %s, to the context %s", objects, spec.Source, spec.Context))

	summary := tally(spec.Findings, "The cluster has what the render needs") + ". Nothing was changed."
	if spec.Applied {
		summary = tally(spec.Findings, "Every object became ready") + ". The render was applied."
	}

	p.conclusion(spec.Result, summary, spec.Findings, nil)
	p.list("Not covered", spec.NotCovered)
	return p.String()
}

// Audit says what `rehearse verify` found.
func Audit(checked, problems, notes []string, style Style) string {
	p := &page{Style: style}
	if len(problems) == 0 {
		p.line(0, p.paint(ansiBoldGreen, "VERIFIED"))
	} else {
		p.line(0, p.paint(ansiBoldRed, "FAILED"))
	}

	p.list("Wrong", problems)
	p.list("Checked", checked)
	p.list("Notes", notes)
	return p.String()
}
