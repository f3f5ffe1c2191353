package walk

import (
	"cmp"
	"slices"

	"github.com/rehearse/rehearse/internal/gitops/apps"
	"github.com/rehearse/rehearse/internal/job/run"
	"github.com/rehearse/rehearse/internal/model/object"
	"github.com/rehearse/rehearse/internal/receipt"
)

// This file records what a walk was given.

func (j *job) recordInputs() receipt.WalkInputs {
	in := receipt.WalkInputs{
		Paths:        append([]string{}, j.Paths...),
		Order:        string(j.Order),
		Phases:       j.Phases,
		Offline:      j.Offline,
		ChangedSince: j.ChangedSince,
		Helm:         j.HelmInput(),
	}

	var heads, bases []*apps.Version
	for _, w := range j.walkers {
		heads = append(heads, w.head)
		if w.base != nil {
			bases = append(bases, w.base)
		}
	}

	in.Files, in.Sources = j.recordVersions(heads)
	if len(bases) > 0 {
		in.From = cmp.Or(bases[0].Fetcher.Commit, j.From)
		in.FromFiles, in.FromSources = j.recordVersions(bases)
	}

	in.Elements = optionalFile(j.Elements, j.Generated())
	in.Clusters = optionalFile(j.Clusters, j.Listed)
	in.ArgoCDSettings = optionalFile(j.Settings, j.ArgoCD)
	in.Waivers = optionalFile(j.Config, j.waivers)
	return in
}

// optionalFile records a file with the digest of what was read from it. It returns nil if no file was given.
func optionalFile(name string, content any) *receipt.File {
	if name == "" {
		return nil
	}
	return &receipt.File{Name: name, SHA256: receipt.Digest(content)}
}

// recordVersions records the versions of all Argo CDs at one revision. They share their fetcher.
func (j *job) recordVersions(versions []*apps.Version) ([]receipt.File, []receipt.SourceInput) {
	files := []receipt.File{}
	add := func(file receipt.File) {
		if !slices.Contains(files, file) {
			files = append(files, file)
		}
	}

	for _, v := range versions {
		for _, file := range v.Written().Files {
			var masked []*object.Object
			for _, o := range file.Objects {
				masked = append(masked, j.secrets.Object(o))
			}
			add(receipt.File{Name: file.Path, SHA256: receipt.Digest(masked)})
		}

		for _, name := range v.Settings.Files {
			add(receipt.File{Name: name, SHA256: receipt.Digest(v.Settings.Data)})
		}
	}

	return files, run.SourceInputs(versions[0].Fetcher)
}
