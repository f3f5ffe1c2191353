package run

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/rehearse/rehearse/internal/leg"
	"github.com/rehearse/rehearse/internal/model/delivery"
	"github.com/rehearse/rehearse/internal/model/facts"
	"github.com/rehearse/rehearse/internal/model/manifest"
	"github.com/rehearse/rehearse/internal/receipt"
	"github.com/rehearse/rehearse/internal/render/bundle"
	"github.com/rehearse/rehearse/internal/render/chart"
	"github.com/rehearse/rehearse/internal/render/experiment"
	"github.com/rehearse/rehearse/internal/render/packagefile"
)

// origin is what a request's argument is, if that is no chart.
type origin struct {
	selection *packagefile.Selection
	folder    *bundle.Bundle
	// edited is true for a folder that is not as its index says.
	edited bool
}

// objects are those that take the place of a chart's render, or nil.
func (o origin) objects() []manifest.Manifest {
	switch {
	case o.folder != nil:
		return o.folder.Whole()
	case o.selection != nil:
		return o.selection.Objects
	}
	return nil
}

// resolve returns the request with all that it leaves open taken from its package or folder, or else from the defaults.
func (r Request) resolve() (_ *Request, o origin, err error) {
	given := r.Chart.Ref
	switch file := packagefile.Find(given); {
	case file != "":
		o.selection, err = packagefile.Select(file, r.Choice)
		if err == nil {
			err = r.takeBase(o.selection)
		}
	case !r.IsZero() || r.With != "":
		err = fmt.Errorf(
			"%s is no package, so --base, --component, --input and --chart mean nothing for it. Give a folder with a %s or an %s",
			given,
			packagefile.FileName,
			packagefile.InstallerName,
		)
	case bundle.IsFolder(given):
		o, err = r.takeFolder()
	}

	if err != nil {
		return nil, o, err
	}

	r.Namespace = cmp.Or(r.Namespace, "default")
	r.Hooks = cmp.Or(r.Hooks, manifest.InstallHooks)
	if len(validation.IsDNS1123Label(r.Namespace)) > 0 {
		return nil, o, fmt.Errorf(
			"-n %q is no namespace name. Use at most 63 lower-case letters, digits and dashes",
			r.Namespace,
		)
	}

	possible := delivery.Legs
	v := r.Values
	if r.Chart.Ref == "" {
		possible = []delivery.Leg{delivery.Apply, delivery.OCI}
		switch {
		case len(slices.Concat(v.ValueFiles, v.Values, v.StringValues, v.FileValues, v.JSONValues, v.LiteralValues)) > 0:
			err = fmt.Errorf(
				"%s is rendered already, and takes no values. Give them where the chart is rendered",
				given,
			)
		case slices.Contains(r.Phases, delivery.Takeover) || slices.ContainsFunc(r.Legs, func(l delivery.Leg) bool { return !slices.Contains(possible, l) }):
			err = fmt.Errorf(
				"%s holds no chart, so it has only the legs apply and oci, and no takeover. An installer's package takes a chart with --chart",
				given,
			)
		}
	}

	if r.Legs == nil {
		r.Legs = possible
	}

	return &r, o, err
}

func (r *Request) takeBase(s *packagefile.Selection) error {
	if r.With != "" && s.Chart.Ref != "" {
		return fmt.Errorf("%s pins its own chart. Leave --chart out", s.Record.Path)
	}

	r.Release = cmp.Or(r.Release, s.Release)
	r.Namespace = cmp.Or(r.Namespace, s.Namespace)
	r.Hooks = cmp.Or(r.Hooks, s.Hooks)
	r.Values.ValueFiles = slices.Concat(s.Values, r.Values.ValueFiles)
	r.Facts = slices.Concat(s.Facts, r.Facts)
	r.APIVersions = slices.Concat(s.APIVersions, r.APIVersions)
	if s.Chart.Ref == "" {
		r.Chart.Ref = r.With
	} else {
		r.Chart.Ref = s.Chart.Ref
		r.Chart.Repo = s.Chart.Repo
		r.Chart.Version = s.Chart.Version
	}
	return nil
}

func (r *Request) takeFolder() (o origin, err error) {
	folder, damage, err := bundle.Read(r.Chart.Ref)
	if unreadable, is := errors.AsType[bundle.Unreadable](errors.Join(damage...)); is {
		err = unreadable
	}

	switch {
	case err != nil:
		return o, err
	case len(folder.Manifests) == 0:
		return o, fmt.Errorf("%s holds no objects. Render into it with `rehearse render`", r.Chart.Ref)
	case folder.Kind != "" && r.Namespace != "" && r.Namespace != folder.Namespace:
		return o, fmt.Errorf(
			"%s was rendered for the namespace %s. Leave -n out, or render it again",
			r.Chart.Ref,
			folder.Namespace,
		)
	}

	// What the folder holds is what was kept.
	r.Release = cmp.Or(r.Release, folder.Release)
	r.Namespace = cmp.Or(r.Namespace, folder.Namespace)
	r.Hooks = cmp.Or(r.Hooks, manifest.AllHooks)
	r.Chart.Ref = ""
	return origin{folder: folder, edited: len(damage) > 0}, nil
}

// load makes the subject of a resolved request. given is the argument as the user wrote it.
func (l loader) load(
	ctx context.Context,
	r *Request,
	o origin,
	given string,
	release chart.Release,
	options leg.Options,
) (s *subject, err error) {
	if r.Chart.Ref != "" {
		s, err = l.subject(ctx, r.Chart, r.Values, release, options)
		if err == nil && o.selection != nil && o.selection.Chart.Ref != "" {
			err = o.selection.Check(s.Release.Chart.SHA256)
		}
		if err != nil {
			return nil, err
		}
	} else {
		var from bundle.Origin
		if o.folder != nil {
			o.folder.Teach(l.secrets)
			from = bundle.Origin{
				Name:    o.folder.Origin.Name,
				Version: o.folder.Origin.Version,
				SHA256:  bundle.Digest(r.Namespace, o.objects()),
			}
		} else {
			from = bundle.Origin{
				Name:    o.selection.Record.Name,
				Version: o.selection.Record.Version,
				SHA256:  o.selection.Record.SHA256,
			}
		}

		release.Chart = chart.Empty(given, from.Name, from.Version, from.SHA256)
		release.Name = cmp.Or(release.Name, from.Name)
		s = &subject{Input: leg.NewInput(ctx, &release, options), lab: experiment.NewLab(ctx, &release)}
	}

	s.origin = o
	if o.folder != nil || (o.selection != nil && o.selection.Chart.Ref == "") {
		s.Fix(o.objects())
	}
	if o.folder != nil && !o.edited &&
		!slices.ContainsFunc(o.folder.Manifests, func(m manifest.Manifest) bool { return !r.Hooks.Keeps(m) }) {
		s.Artifact, err = o.folder.Artifact()
	}

	return s, err
}

// requirements are the facts that a package or a folder asks for.
func (o origin) requirements() (facts.Facts, error) {
	if o.selection != nil {
		return o.selection.Requires, nil
	}
	if o.folder == nil {
		return facts.Facts{}, nil
	}

	required, err := o.folder.Requirements()
	if o.edited {
		required.Notes = append(
			required.Notes,
			"the folder is not as an index of rehearse's describes it, and was taken as it is",
		)
	}

	for _, secret := range o.folder.Withheld() {
		required.Notes = append(
			required.Notes,
			fmt.Sprintf("the folder lacks %s, so that was made up from its keys", secret.Key()),
		)
	}
	return required, err
}

// shipped is what a render of the subject keeps.
func (s *subject) shipped(phase delivery.Phase) ([]manifest.Manifest, error) {
	rendered, err := s.Render(phase)
	return slices.DeleteFunc(slices.Clone(rendered), func(m manifest.Manifest) bool { return !s.Hooks.Keeps(m) }), err
}

// recordPackage is nil unless a package or a Variant took part.
func (in *inputs) recordPackage() *receipt.PackageInput {
	var record receipt.PackageInput
	if o := in.chart.origin; o.selection != nil {
		record = o.selection.Record
	} else if o.folder != nil {
		record = receipt.PackageInput{Name: o.folder.Origin.Package, Base: o.folder.Origin.Base}
	}

	record.Base = cmp.Or(record.Base, in.setup.Facts.Variant)
	record.Recipe, record.Revision = packagefile.RecipeOf(record.Path, in.setup.Facts.Recipe, record.Base)
	if record.Base == "" {
		return nil
	}
	return &record
}
