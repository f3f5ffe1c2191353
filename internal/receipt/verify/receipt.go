// Package verify checks a receipt against itself and its artifacts. Its digests show damage, not forgery:
// whoever can change a receipt can also compute them anew.
package verify

import (
	"bytes"
	"crypto/sha256"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"slices"
	"strings"

	"github.com/santhosh-tekuri/jsonschema/v6"
	"sigs.k8s.io/yaml"

	"github.com/rehearse/rehearse/internal/model/delivery"
	"github.com/rehearse/rehearse/internal/model/finding"
	"github.com/rehearse/rehearse/internal/model/manifest"
	"github.com/rehearse/rehearse/internal/model/object"
	"github.com/rehearse/rehearse/internal/model/snapshot"
	"github.com/rehearse/rehearse/internal/receipt"
	"github.com/rehearse/rehearse/internal/sys/oci"
	"github.com/rehearse/rehearse/internal/sys/userfile"
)

// checker collects what is wrong with one receipt.
type checker struct {
	*receipt.Stored
	problems []error
	// artifacts holds the content of those that have their digests, by their paths.
	artifacts map[string][]byte
	// mayLackArtifacts is true for a receipt that may have been passed on without them.
	mayLackArtifacts bool
}

func (c *checker) fail(field, format string, args ...any) {
	c.problems = append(
		c.problems,
		oci.Damage{Place: strings.TrimSuffix(c.Place+": "+field, ": "), Problem: fmt.Sprintf(format, args...)},
	)
}

// Receipt lists what is wrong with a receipt, each with its place.
func Receipt(stored *receipt.Stored) []error { return (&checker{Stored: stored}).all() }

// ReceiptAlone is Receipt for one whose artifacts may be missing. Those that are there are checked.
func ReceiptAlone(stored *receipt.Stored) []error {
	return (&checker{Stored: stored, mayLackArtifacts: true}).all()
}

func (c *checker) all() []error {
	c.artifacts = map[string][]byte{}
	var chart receipt.Chart
	var walk receipt.Walk
	var whole any = &chart
	if c.Kind() == receipt.WalkKind {
		whole = &walk
	}

	plain := c.schema(whole)
	if len(c.problems) > 0 {
		return c.problems
	}
	if err := c.Decode(whole); err != nil {
		return []error{err}
	}

	if whole == &walk {
		c.digests(walk.Spec.Artifacts)
		c.walk(walk.Spec)
	} else {
		c.digests(chart.Spec.Artifacts)
		c.chart(chart.Spec)
		c.name(chart)
	}

	c.seals(plain, whole)
	return c.problems
}

// seals holds a receipt against its own digests. plain is all that its text says, and typed what we know of that.
func (c *checker) seals(plain, typed any) {
	if object.Fields("metadata", "specSHA256").Get(plain) != receipt.SpecDigest(object.Fields("spec").Get(plain)) {
		c.fail("spec", "it has changed since it was written: metadata.specSHA256 is not its digest")
	}

	header := receipt.HeaderDigest(plain)
	switch sealed := object.Fields("spec", "headerSHA256").Get(plain); {
	case sealed == nil && header != receipt.HeaderDigest(typed):
		c.fail("", "outside its spec, it holds what no release of rehearse writes")
	case sealed != nil && header != sealed:
		c.fail("metadata", "the name, the date or another field outside the spec has changed since it was written: "+
			"spec.headerSHA256 is not their digest")
	}

	if userfile.HasAppendix(c.Text) {
		c.fail("", "another document has been appended to it")
	}
}

// name shows an edit even in an older receipt, whose digests do not cover it.
func (c *checker) name(chart receipt.Chart) {
	name := chart.Metadata.Name
	release := chart.Spec.Inputs.Release
	if chart.Spec.HeaderSHA256 == "" && name != release {
		c.fail("metadata.name", "it is %s, but the release is %s", name, release)
	}
}

// Unchecked says what the digests of a receipt do not cover.
func Unchecked(stored *receipt.Stored) (notes []string) {
	var whole struct {
		Spec struct {
			HeaderSHA256 string `json:"headerSHA256"`
		} `json:"spec"`
	}
	if stored.Decode(&whole) == nil && whole.Spec.HeaderSHA256 == "" {
		notes = append(notes, stored.Place+" has no digest of its name and date, as older releases wrote none.")
	}
	return notes
}

func (c *checker) schema(of any) (plain any) {
	data, err := yaml.YAMLToJSONStrict(c.Text)
	if err == nil {
		plain, err = jsonschema.UnmarshalJSON(bytes.NewReader(data))
	}

	if err != nil {
		c.fail("", "it is no YAML: %v", err)
		return nil
	}

	text, _ := receipt.Schema(of) // a test compiles it
	document, _ := jsonschema.UnmarshalJSON(bytes.NewReader(text))
	compiler := jsonschema.NewCompiler()
	_ = compiler.AddResource("urn:receipt", document)
	if invalid, is := errors.AsType[*jsonschema.ValidationError](
		compiler.MustCompile("urn:receipt").Validate(plain),
	); is {
		for _, unit := range invalid.BasicOutput().Errors {
			if message := unit.Error.String(); message != "validation failed" {
				c.fail(
					strings.ReplaceAll(strings.TrimPrefix(unit.InstanceLocation, "/"), "/", "."),
					"it does not fit the schema: %s",
					message,
				)
			}
		}
		if len(c.problems) == 0 {
			c.fail("", "it does not fit the schema: %v", invalid)
		}
	}
	return plain
}

func (c *checker) digests(artifacts []receipt.Artifact) {
	for _, artifact := range artifacts {
		content, err := c.File(artifact.Path)
		switch {
		case errors.Is(err, fs.ErrNotExist) && c.mayLackArtifacts:
		case err != nil:
			c.fail(artifact.Path, "it cannot be read: %v", err)
		case fmt.Sprintf("%x", sha256.Sum256(content)) != artifact.SHA256:
			c.fail(artifact.Path, "it does not have the digest that the receipt gives")
		default:
			c.artifacts[artifact.Path] = content
		}
	}
}

func (c *checker) follows(field string, result finding.Result, findings []finding.Finding) {
	if due := finding.Verdict(findings); result != due {
		c.fail(field, "it is %s, but the findings make it %s", result, due)
	}
}

// quiet reports whether nothing was found, not even what is waived. Only then must all the evidence be good.
func quiet(findings []finding.Finding) bool {
	return !slices.ContainsFunc(findings, func(f finding.Finding) bool { return f.Severity != finding.Note })
}

// checks requires a finding for each check that has failed.
func (c *checker) checks(checks []delivery.Check, findings []finding.Finding) {
	if i := slices.IndexFunc(
		checks,
		func(check delivery.Check) bool { return check.Outcome == delivery.CheckFailed },
	); i >= 0 &&
		quiet(findings) {
		c.fail(fmt.Sprintf("spec.checks[%d]", i), "it has failed, and there is no finding")
	}
}

func (c *checker) chart(spec receipt.ChartSpec) {
	c.checks(spec.Checks, spec.Findings)
	c.follows("spec.result", spec.Result, spec.Findings)
	for _, name := range slices.Sorted(maps.Keys(spec.Legs)) {
		leg := spec.Legs[name]
		field := "spec.legs." + string(name)
		own := finding.Of(spec.Findings, name)
		c.follows(field+".result", leg.Result, own)
		c.phases(field, leg.Result, leg.Phases)
		for _, artifact := range spec.Artifacts {
			if artifact.Leg == name && artifact.Phase == delivery.Install {
				c.evidence(field, artifact, leg.Sync, leg.Health, quiet(own))
			}
		}

		c.settled(field, leg.Sync, leg.Health, quiet(own))
	}

	for _, name := range slices.Sorted(maps.Keys(spec.SemanticComparison)) {
		pair := spec.SemanticComparison[name]
		field := "spec.semanticComparison." + name
		if differs := len(pair.Missing)+len(pair.Extra)+len(pair.Differing) > 0; differs == pair.Agree {
			c.fail(field+".agree", "it does not follow from the differences that are listed")
		} else if differs && len(spec.Findings) == 0 {
			c.fail(field, "the legs differ, and there is no finding")
		}
	}
}

func (c *checker) walk(spec receipt.WalkSpec) {
	c.checks(spec.Checks, spec.Findings)
	c.follows("spec.result", spec.Result, spec.Findings)
	for i, app := range spec.Applications {
		field := fmt.Sprintf("spec.applications[%d]", i)
		own := slices.Concat(
			finding.Hitting(spec.Findings, app.Name),
			finding.Hitting(spec.Findings, app.Namespace+"/"+app.Name),
		)
		// A parent's may be worse, by its children.
		if worse(finding.Verdict(own), app.Result) || worse(app.Result, spec.Result) {
			c.fail(field+".result", "%s is %s, which does not follow from the findings", app.Name, app.Result)
		}

		c.phases(field, app.Result, app.Phases)
		if app.Step > 0 {
			c.settled(field, app.Sync, app.Health, quiet(spec.Findings))
		}
	}
}

func worse(a, b finding.Result) bool {
	order := []finding.Result{finding.Pass, finding.ResultWatch, finding.ResultBlocked}
	return slices.Index(order, a) > slices.Index(order, b)
}

func (c *checker) phases(field string, result finding.Result, phases []receipt.PhaseResult) {
	for i, phase := range phases {
		if worse(phase.Result, result) {
			c.fail(
				fmt.Sprintf("%s.phases[%d].result", field, i),
				"it is %s, and the whole only %s",
				phase.Result,
				result,
			)
		}
	}
}

func (c *checker) settled(field, sync, health string, quiet bool) {
	if quiet && sync != "" && (sync != "Synced" || (health != "Healthy" && health != "Suspended")) {
		c.fail(field, "it is %s and %s, and there is no finding", sync, health)
	}
}

// evidence holds what a receipt says of an install against an artifact.
func (c *checker) evidence(field string, artifact receipt.Artifact, sync, health string, quiet bool) {
	content := c.artifacts[artifact.Path]
	switch {
	case content == nil:
	case artifact.Kind == "argocd-status":
		var argo delivery.Argo
		if yaml.Unmarshal(content, &argo) != nil || argo.Sync != sync || argo.Health != health {
			c.fail(
				field,
				"it says %s and %s, but %s has %s and %s",
				sync,
				health,
				artifact.Path,
				argo.Sync,
				argo.Health,
			)
		}
	case artifact.Kind == "objects" && quiet:
		manifests, _ := manifest.Parse("", string(content)) // it has its digest
		var objects []*object.Object
		for _, m := range manifests {
			objects = append(objects, m.Object)
		}

		held := snapshot.New(nil, objects)
		for _, w := range held.Workloads() {
			if why := held.Unready(
				object.KeyOf(w),
			); why != "" && w.GetDeletionTimestamp() == nil &&
				w.GetKind() != "Pod" {
				c.fail(
					field+".result",
					"there is no finding, but in %s %s is not ready: %s",
					artifact.Path,
					object.KeyOf(w),
					why,
				)
			}
		}
	}
}
