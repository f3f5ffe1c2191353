package publish

import (
	"encoding/json"
	"errors"
	"fmt"
	"slices"

	"github.com/rehearse/rehearse/internal/model/finding"
	"github.com/rehearse/rehearse/internal/receipt"
	"github.com/rehearse/rehearse/internal/receipt/verify"
	"github.com/rehearse/rehearse/internal/render/bundle"
	"github.com/rehearse/rehearse/internal/sys/oci"
)

const receiptType = "application/vnd.rehearse.receipt.v1+json"

// Attachment is a receipt that is published beside a render. Its JSON form is the config of the receipt's artifact.
type Attachment struct {
	Result finding.Result `json:"result"`
	// Render is the digest of the render that the receipt is for.
	Render string `json:"render"`

	// Lost is true if the repository lists the receipt but no longer has it. Then only Digest is known.
	Lost   bool                       `json:"-"`
	Digest string                     `json:"-"`
	Files  func() ([]oci.File, error) `json:"-"`
}

// attachmentFor packs a receipt and its artifacts. It refuses a receipt that is damaged or is for another render.
// It returns nil for an empty path.
func attachmentFor(path string, b *bundle.Bundle) (*oci.Content, error) {
	if path == "" {
		return nil, nil
	}

	stored, err := receipt.Open(path)
	if err != nil {
		return nil, err
	}
	if problems := verify.Receipt(stored); len(problems) > 0 {
		return nil, fmt.Errorf("--receipt %s does not verify:\n%w", path, errors.Join(problems...))
	}

	var decoded receipt.Chart
	if stored.Kind() != receipt.ChartKind || stored.Decode(&decoded) != nil || decoded.Spec.Inputs.RenderSHA256 == "" {
		return nil, fmt.Errorf("--receipt %s is of no run in which the apply or the oci leg delivered a render. "+
			"Rehearse the folder with `rehearse chart DIR --out RESULT`", path)
	}
	if rehearsed := decoded.Spec.Inputs.RenderSHA256; rehearsed != b.SHA256 {
		return nil, fmt.Errorf("--receipt %s is not for these bytes: "+
			"it rehearsed the render %.12s, and this is %.12s. "+
			"Rehearse the folder with `rehearse chart DIR --out RESULT`", path, rehearsed, b.SHA256)
	}

	content := &oci.Content{Type: receiptType, Files: []oci.File{{Name: receipt.FileName, Data: stored.Text}}}
	for _, artifact := range decoded.Spec.Artifacts {
		data, err := stored.File(artifact.Path)
		if err != nil {
			return nil, err
		}
		content.Files = append(content.Files, oci.File{Name: artifact.Path, Data: data})
	}

	content.Config, err = json.Marshal(Attachment{Result: decoded.Spec.Result, Render: b.SHA256})
	return content, err
}

// attach stores a receipt as a referrer of its render, and returns its digest. The receipt also gets a tag of its
// own, for two reasons. A registry without a referrers API lists referrers in one index, where racing publishers drop
// each other's entries. And a registry's garbage collection removes what has no tag.
func (r *Repository) attach(content oci.Content) (string, error) {
	artifact, err := content.Pack()
	if err != nil {
		return "", err
	}

	digest := oci.Digest(artifact.Manifest)
	tag := fmt.Sprintf("receipt-%s-%s", short(oci.Digest(content.Subject)), short(digest))
	return digest, r.store(artifact, tag)
}

// receiptDigests lists the artifacts that refer to a stored render, or that are tagged as its receipts.
func (r *Repository) receiptDigests(listed *listing, subject []byte) ([]string, error) {
	digests, err := r.Store.Referrers(oci.Digest(subject))
	if err != nil {
		return nil, err
	}

	for _, tag := range listed.receipts[short(oci.Digest(subject))] {
		manifest, err := r.Store.Manifest(tag)
		if err != nil {
			return nil, err
		}
		if digest := oci.Digest(manifest); manifest != nil && !slices.Contains(digests, digest) {
			digests = append(digests, digest)
		}
	}
	return digests, nil
}

// attached lists the receipts of a stored render.
func (r *Repository) attached(listed *listing, subject []byte) (all []Attachment, err error) {
	digests, err := r.receiptDigests(listed, subject)
	if err != nil {
		return nil, err
	}

	for _, digest := range digests {
		manifest, err := r.Store.Manifest(digest)
		if err != nil {
			return nil, err
		}

		if manifest == nil {
			all = append(all, Attachment{Digest: digest, Lost: true})
			continue
		}

		described, err := oci.Describe(manifest)
		if err != nil {
			return nil, err
		}
		if described.Config.MediaType != receiptType {
			continue // Another kind of referrer, such as a signature.
		}

		config, err := r.Store.Blob(described.Config.Digest.String())
		if err != nil {
			return nil, err
		}

		a := Attachment{Digest: digest, Files: func() ([]oci.File, error) { return oci.Files(r.Store, manifest) }}
		if err := json.Unmarshal(config, &a); err != nil {
			return nil, oci.Damage{Place: "the receipt " + digest, Problem: err.Error()}
		}

		all = append(all, a)
	}

	return all, nil
}

// Check pulls the ref's render and its receipts. It checks every digest, and that each receipt is for that render.
func (r *Repository) Check() (b *bundle.Bundle, receipts []*receipt.Stored, err error) {
	ref, manifest, err := r.Resolve("")
	if err != nil {
		return nil, nil, err
	}
	if b, err = bundle.Pull(r.Store, ref.String(), manifest); err != nil {
		return nil, nil, err
	}

	listed, err := r.list()
	if err != nil {
		return nil, nil, err
	}

	attached, err := r.attached(listed, manifest)
	if err != nil {
		return nil, nil, err
	}

	for _, a := range attached {
		stored, err := a.open(ref, b)
		if err != nil {
			return nil, nil, err
		}
		receipts = append(receipts, stored)
	}
	return b, receipts, nil
}

// open pulls an attached receipt, and checks it against the render and against the attachment's own result.
func (a Attachment) open(ref oci.Ref, render *bundle.Bundle) (*receipt.Stored, error) {
	if a.Lost {
		return nil, oci.Damage{
			Place:   "the receipt " + a.Digest,
			Problem: "it is listed, and is missing. Publish again with --receipt",
		}
	}

	files, err := a.Files()
	if err != nil {
		return nil, err
	}
	stored := receipt.InFiles(ref.At(a.Digest).String(), files)

	// A receipt that does not decode is left for its verification to report.
	var decoded receipt.Chart
	decodes := stored.Decode(&decoded) == nil
	matches := decoded.Spec.Inputs.RenderSHA256 == render.SHA256 && decoded.Spec.Result == a.Result
	if decodes && !matches {
		return nil, oci.Damage{Place: stored.Place, Problem: "it is not the receipt that was attached to this render"}
	}
	return stored, nil
}
