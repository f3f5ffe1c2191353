package chart

import (
	"cmp"
	"errors"
	"fmt"
	"slices"

	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/rehearse/rehearse/internal/model/delivery"
	"github.com/rehearse/rehearse/internal/model/facts"
	"github.com/rehearse/rehearse/internal/model/legs"
	"github.com/rehearse/rehearse/internal/model/manifest"
	"github.com/rehearse/rehearse/internal/render/bundle"
	"github.com/rehearse/rehearse/internal/render/packagefile"
)

// origin is what a request's argument is. For a chart it has neither a selection nor a folder.
type origin struct {
	// argument is as the user wrote it.
	argument  string
	selection *packagefile.Selection
	folder    *bundle.Bundle
	// edited is true for a folder that is not as its index says.
	edited bool
}

func (o origin) pinsChart() bool { return o.selection != nil && o.selection.Chart.Ref != "" }

// objects are those that take the place of a chart's render.
func (o origin) objects() []manifest.Manifest {
	if o.folder != nil {
		return o.folder.Whole()
	}
	return o.selection.Objects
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
		required.Notes = append(required.Notes,
			"the folder is not as an index of rehearse's describes it, and was taken as it is")
	}

	for _, secret := range o.folder.Withheld() {
		note := fmt.Sprintf("the folder lacks %s, so that was made up from its keys", secret.Key())
		required.Notes = append(required.Notes, note)
	}
	return required, err
}

// resolve returns the request with all that it leaves open taken from its package or folder, or else from the defaults.
func (r Request) resolve() (*Request, origin, error) {
	o, err := r.takeOrigin()
	if err != nil {
		return nil, o, err
	}

	r.Hooks = cmp.Or(r.Hooks, manifest.InstallHooks)
	r.Namespace = cmp.Or(r.Namespace, "default")
	if len(validation.IsDNS1123Label(r.Namespace)) > 0 {
		return nil, o, fmt.Errorf(
			"-n %q is no namespace name. Use at most 63 lower-case letters, digits and dashes", r.Namespace)
	}

	possible := legs.Default()
	if r.HelmRelease != "" {
		possible = append(possible, legs.Where(legs.Name.TakesHelmRelease)...)
	}
	if r.Chart.Ref == "" {
		possible = legs.Where(legs.Name.RendersInPipeline)
		err = r.checkWithoutChart(o.argument)
	}

	if r.Legs == nil {
		r.Legs = possible
	}
	return &r, o, err
}

func (r *Request) takeOrigin() (o origin, err error) {
	o.argument = r.Chart.Ref

	switch file := packagefile.Find(o.argument); {
	case file != "":
		if o.selection, err = packagefile.Select(file, r.Choice); err != nil {
			return o, err
		}
		return o, r.takeBase(o.selection)

	case !r.IsZero() || r.With != "":
		return o, fmt.Errorf("%s is no package, so --base, --component, --input and --chart mean nothing for it. "+
			"Give a folder with a %s or an %s", o.argument, packagefile.FileName, packagefile.InstallerName)

	case bundle.IsFolder(o.argument):
		o.folder, o.edited, err = r.takeFolder()
	}
	return o, err
}

// checkWithoutChart refuses what only a chart could do.
func (r *Request) checkWithoutChart(argument string) error {
	v := r.Values
	if len(slices.Concat(v.ValueFiles, v.Values, v.StringValues, v.FileValues, v.JSONValues, v.LiteralValues)) > 0 {
		return fmt.Errorf(
			"%s is rendered already, and takes no values. Give them where the chart is rendered",
			argument,
		)
	}

	needsChart := func(leg legs.Name) bool { return !leg.RendersInPipeline() }
	if r.wants(delivery.Takeover) || slices.ContainsFunc(r.Legs, needsChart) {
		return fmt.Errorf("%s holds no chart, so it has only the legs apply and oci, and no takeover. "+
			"An installer's package takes a chart with --chart", argument)
	}
	return nil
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
		return nil
	}

	r.Chart.Ref = s.Chart.Ref
	r.Chart.Repo = s.Chart.Repo
	r.Chart.Version = s.Chart.Version
	return nil
}

func (r *Request) takeFolder() (_ *bundle.Bundle, edited bool, _ error) {
	dir := r.Chart.Ref
	folder, damage, err := bundle.Read(dir)
	if unreadable, is := errors.AsType[bundle.Unreadable](errors.Join(damage...)); is {
		err = unreadable
	}

	switch {
	case err != nil:
		return nil, false, err
	case len(folder.Manifests) == 0:
		return nil, false, fmt.Errorf("%s holds no objects. Render into it with `rehearse render`", dir)
	case folder.Kind != "" && r.Namespace != "" && r.Namespace != folder.Namespace:
		return nil, false, fmt.Errorf(
			"%s was rendered for the namespace %s. Leave -n out, or render it again", dir, folder.Namespace)
	}

	r.Chart.Ref = ""
	r.Release = cmp.Or(r.Release, folder.Release)
	r.Namespace = cmp.Or(r.Namespace, folder.Namespace)
	r.Hooks = cmp.Or(r.Hooks, manifest.AllHooks) // whatever hooks the folder holds are those that were kept
	return folder, len(damage) > 0, nil
}
