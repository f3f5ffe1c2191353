package fluxrepo

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"

	sourcev1 "github.com/fluxcd/source-controller/api/v1"

	"github.com/rehearse/rehearse/internal/diagnose/rules"
	"github.com/rehearse/rehearse/internal/gitops/fetch"
	"github.com/rehearse/rehearse/internal/model/finding"
	"github.com/rehearse/rehearse/internal/model/object"
	"github.com/rehearse/rehearse/internal/model/toolkit"
	"github.com/rehearse/rehearse/internal/receipt"
)

// This file and artifact.go take the place of source-controller. A method that returns nil has reported why.

// sourceOf returns the source that an object names.
func (r *rendering) sourceOf(o *object.Object) *object.Object {
	ref, _ := toolkit.SourceOf(o)

	if ref.Key.Kind == sourcev1.ExternalArtifactKind {
		r.leaveOut(fmt.Sprintf("its source is %s, which another controller makes", ref.Key), leaveItOut)
		return nil
	}

	source := r.find(ref)
	if source != nil && ref.Key.Kind == sourcev1.BucketKind {
		r.leaveOut(fmt.Sprintf("its source is %s, and buckets are not supported", ref.Key), leaveItOut)
		return nil
	}
	return source
}

func (r *rendering) find(ref toolkit.Reference) *object.Object {
	found := r.lookUp(ref.Key)
	if found == nil {
		var others []object.Key
		for key := range r.known {
			if key.Group == toolkit.SourceGroup && r.known[key] != r.given[key] {
				others = append(others, key)
			}
		}

		r.fail(rules.MissingSource, rules.LacksSource(object.KeyOf(r.self), ref, others))
		return nil
	}

	r.Inputs = append(r.Inputs, ref.Key)
	if err := validate(found.Object); err != nil && !isOlder(found.Object) {
		r.checkFields(found.Object)
		return nil
	}

	if object.Has(found.Object, "spec", "verify") {
		r.assume(fmt.Sprintf("the signature of %s taken as valid", ref.Key))
	}
	return found.Object
}

// addressOf is where a GitRepository or an OCIRepository points.
func addressOf(source *object.Object) fetch.Address {
	ref := func(field string) string { return object.String(source, "spec", "ref", field) }
	address := fetch.Address{RepoURL: object.String(source, "spec", "url")}

	if source.GetKind() == sourcev1.OCIRepositoryKind {
		address.TargetRevision = cmp.Or(ref("digest"), ref("semver"), ref("tag"), "latest")
		address.Layer = cmp.Or(object.String(source, "spec", "layerSelector", "mediaType"), fetch.FirstLayer)
		return address
	}

	name := refPrefix.ReplaceAllString(ref("name"), "")
	address.TargetRevision = cmp.Or(ref("commit"), name, ref("semver"), ref("tag"), ref("branch"), "master")
	return address
}

var refPrefix = regexp.MustCompile(`^refs/(heads|tags)/`)

// isOwn reports whether the files at hand stand for a source. Unless it is pinned, they do for the entry's source and
// for any other with its URL.
func (r *rendering) isOwn(source *object.Object) bool {
	address := addressOf(source)
	key := object.KeyOf(source)

	isBootstraps := key.Namespace == toolkit.Namespace && key.Name == toolkit.Namespace
	sharesURL := fetch.Identity(address.RepoURL) == fetch.Identity(addressOf(r.ownSource).RepoURL)
	return isBootstraps || sharesURL || key == object.KeyOf(r.ownSource)
}

// filesOf returns the files of a GitRepository or an OCIRepository, as Flux would pack them. path is what is wanted of
// them.
func (r *rendering) filesOf(ctx context.Context, source *object.Object, path string) *artifact {
	if !slices.Contains([]string{sourcev1.GitRepositoryKind, sourcev1.OCIRepositoryKind}, source.GetKind()) {
		r.failToRender(fmt.Sprintf("%s has no files for it", object.KeyOf(source)))
		return nil
	}

	address := addressOf(source)
	r.Source = receipt.ApplicationSource{RepoURL: fetch.Shown(address.RepoURL), Path: path}
	if address.RepoURL != "." {
		r.Source.TargetRevision = address.TargetRevision
	}

	copied, err := r.copyOf(ctx, source, path)
	if err != nil {
		r.failToFetch(err)
		return nil
	}
	r.Source.Revision = copied.Revision

	return r.pack(ctx, source, copied)
}

// sourceCopy is a source's files. They are the repository's own if top, which leads to them in that, is set.
type sourceCopy struct {
	*fetch.Copy
	top string
}

func (r *rendering) copyOf(ctx context.Context, source *object.Object, path string) (_ sourceCopy, err error) {
	address := addressOf(source)
	fetcher := r.Fetcher
	isOwn := r.isOwn(source) && fetcher.ReplacementOf(address) == nil

	pinned := ""
	if isOwn && r.inRepository && address.IsGit() {
		if pinned, err = fetcher.Pinned(ctx, address.TargetRevision); err != nil {
			return sourceCopy{}, err
		}
	}

	switch {
	case isOwn && pinned == "":
		tree, err := r.ownTree(ctx, r.entry)
		return sourceCopy{tree, r.entry.Top}, err
	case isOwn:
		address.RepoURL = fetcher.Repo.Dir
	}

	fetcher.Recognize(address, path)
	copied, err := fetcher.Fetch(ctx, address)
	if err != nil || !r.inRepository {
		return sourceCopy{Copy: copied}, err
	}

	if fetcher.StandingOf(ctx, address) == fetch.UnknownTag {
		r.report(rules.UnknownRevision, finding.Finding{
			Severity: finding.Watch,
			Message: fmt.Sprintf("%s asks for %s, which this clone does not have. The working tree stands in for it.",
				object.KeyOf(source), address.TargetRevision),
			Fix: "Correct spec.ref, or fetch the tags.",
		})
	}
	return sourceCopy{copied, r.placeOf(ctx, address)}, nil
}

// placeOf is the folder of the repository that stands for a source, or "".
func (r *rendering) placeOf(ctx context.Context, address fetch.Address) string {
	if r.Fetcher.ReplacementOf(address) == nil {
		if pinned, _ := r.Fetcher.Pinned(ctx, address.TargetRevision); pinned != "" {
			return ""
		}
	}

	if dir := r.Fetcher.OnDisk(address, ""); dir != "" {
		if inside, isInside := r.Fetcher.Repo.Rel(dir); isInside {
			return inside
		}
	}
	return ""
}

// failToFetch tells a source that Flux could not have either from one that only this machine cannot reach.
func (r *rendering) failToFetch(err error) {
	why, fix, _ := strings.CutLast(r.Secrets.Text(err.Error()), ". ")
	_, isBroken := errors.AsType[fetch.Broken](err)

	switch {
	case fetch.IsMissing(err):
		r.fail(rules.UnknownRevision, finding.Finding{
			Message: fmt.Sprintf("%s is never applied: %s.", object.KeyOf(r.self), why),
			Fix:     "Correct the version or the source's ref, or publish it first.",
		})
	case isBroken:
		r.failToRender(err.Error())
	default:
		r.leaveOut(why, cmp.Or(fix, "Replace it in a --sources file")+".")
	}
}
