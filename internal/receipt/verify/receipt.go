// Package verify checks a receipt against itself and its artifacts, and can repeat its run. The digests show damage,
// not forgery: whoever can change a receipt can also compute them anew. The package does not know how a run is
// played; for a rerun it starts this binary again.
package verify

import (
	"bytes"
	"crypto/sha256"
	"errors"
	"fmt"
	"io/fs"
	"strings"

	"github.com/santhosh-tekuri/jsonschema/v6"
	"sigs.k8s.io/yaml"

	"github.com/rehearse/rehearse/internal/model/object"
	"github.com/rehearse/rehearse/internal/receipt"
	"github.com/rehearse/rehearse/internal/sys/oci"
	"github.com/rehearse/rehearse/internal/sys/userfile"
)

// checker collects what is wrong with one receipt.
type checker struct {
	*receipt.Stored
	problems []error
	// artifacts holds, by path, the content of each artifact that matches its digest.
	artifacts map[string][]byte
	// mayLackArtifacts is true for a receipt that may have been passed on without its artifacts.
	mayLackArtifacts bool
}

// fail records a problem with a field or an artifact. An empty field stands for the whole receipt.
func (c *checker) fail(field, format string, args ...any) {
	place := strings.TrimSuffix(c.Place+": "+field, ": ")
	c.problems = append(c.problems, oci.Damage{Place: place, Problem: fmt.Sprintf(format, args...)})
}

// Receipt lists the problems of a receipt, each with its place.
func Receipt(stored *receipt.Stored) []error {
	c := &checker{Stored: stored}
	return c.checkAll()
}

// ReceiptAlone is like Receipt, but allows artifacts to be missing. Those that are present are checked.
func ReceiptAlone(stored *receipt.Stored) []error {
	c := &checker{Stored: stored, mayLackArtifacts: true}
	return c.checkAll()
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

func (c *checker) checkAll() []error {
	var chart receipt.Chart
	var walk receipt.Walk
	var typed any = &chart
	isWalk := c.Kind() == receipt.WalkKind
	if isWalk {
		typed = &walk
	}

	untyped, err := parseStrictly(c.Text)
	if err != nil {
		c.fail("", "it is no YAML: %v", err)
		return c.problems
	}

	c.checkSchema(untyped, typed)
	if len(c.problems) > 0 {
		return c.problems
	}
	if err := c.Decode(typed); err != nil {
		return []error{err}
	}

	if isWalk {
		c.loadArtifacts(walk.Spec.Artifacts)
		c.checkWalk(walk.Spec)
	} else {
		c.loadArtifacts(chart.Spec.Artifacts)
		c.checkChart(chart.Spec)
		c.checkName(chart)
	}

	c.checkDigests(untyped, typed)
	return c.problems
}

// parseStrictly decodes YAML into the untyped form that the schema validator takes. It refuses duplicate keys.
func parseStrictly(text []byte) (any, error) {
	data, err := yaml.YAMLToJSONStrict(text)
	if err != nil {
		return nil, err
	}
	return jsonschema.UnmarshalJSON(bytes.NewReader(data))
}

// compileSchema returns the schema of a receipt's type. It ignores errors, because a test compiles the schemas.
func compileSchema(typed any) *jsonschema.Schema {
	text, _ := receipt.Schema(typed)
	document, _ := jsonschema.UnmarshalJSON(bytes.NewReader(text))

	compiler := jsonschema.NewCompiler()
	_ = compiler.AddResource("urn:receipt", document)
	return compiler.MustCompile("urn:receipt")
}

// checkSchema validates the untyped receipt against the schema of typed.
func (c *checker) checkSchema(untyped, typed any) {
	err := compileSchema(typed).Validate(untyped)
	invalid, isInvalid := errors.AsType[*jsonschema.ValidationError](err)
	if !isInvalid {
		return
	}

	for _, unit := range invalid.BasicOutput().Errors {
		message := unit.Error.String()
		if message == "validation failed" {
			continue // this entry only groups others
		}
		field := strings.ReplaceAll(strings.TrimPrefix(unit.InstanceLocation, "/"), "/", ".")
		c.fail(field, "it does not fit the schema: %s", message)
	}

	if len(c.problems) == 0 {
		c.fail("", "it does not fit the schema: %v", invalid)
	}
}

// loadArtifacts checks each artifact against its digest, and keeps those that match for the later checks.
func (c *checker) loadArtifacts(artifacts []receipt.Artifact) {
	c.artifacts = map[string][]byte{}
	for _, artifact := range artifacts {
		content, err := c.File(artifact.Path)
		if errors.Is(err, fs.ErrNotExist) && c.mayLackArtifacts {
			continue
		}

		switch {
		case err != nil:
			c.fail(artifact.Path, "it cannot be read: %v", err)
		case fmt.Sprintf("%x", sha256.Sum256(content)) != artifact.SHA256:
			c.fail(artifact.Path, "it does not have the digest that the receipt gives")
		default:
			c.artifacts[artifact.Path] = content
		}
	}
}

// checkDigests checks a receipt against its own digests. untyped holds every field of the text, and typed only the
// fields that this release knows.
func (c *checker) checkDigests(untyped, typed any) {
	specDigest := receipt.SpecDigest(object.Fields("spec").Get(untyped))
	if object.Fields("metadata", "specSHA256").Get(untyped) != specDigest {
		c.fail("spec", "it has changed since it was written: metadata.specSHA256 is not its digest")
	}

	// An older receipt has no digest of its header. The header can then only be checked for unknown fields.
	headerDigest := receipt.HeaderDigest(untyped)
	recorded := object.Fields("spec", "headerSHA256").Get(untyped)
	switch {
	case recorded == nil && headerDigest != receipt.HeaderDigest(typed):
		c.fail("", "outside its spec, it holds what no release of rehearse writes")
	case recorded != nil && headerDigest != recorded:
		c.fail("metadata", "the name, the date or another field outside the spec has changed since it was written: "+
			"spec.headerSHA256 is not their digest")
	}

	if userfile.HasMoreDocuments(c.Text) {
		c.fail("", "another document has been appended to it")
	}
}

// checkName detects an edited name in an older receipt, whose digests do not cover the name.
func (c *checker) checkName(chart receipt.Chart) {
	name := chart.Metadata.Name
	release := chart.Spec.Inputs.Release
	if chart.Spec.HeaderSHA256 == "" && name != release {
		c.fail("metadata.name", "it is %s, but the release is %s", name, release)
	}
}
