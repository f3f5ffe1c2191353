package run

import (
	"context"
	"fmt"
	"slices"

	"github.com/rehearse/rehearse/internal/diagnose/compare"
	"github.com/rehearse/rehearse/internal/model/delivery"
	"github.com/rehearse/rehearse/internal/model/facts"
	"github.com/rehearse/rehearse/internal/model/manifest"
	"github.com/rehearse/rehearse/internal/model/object"
	"github.com/rehearse/rehearse/internal/model/redact"
	"github.com/rehearse/rehearse/internal/render/bundle"
	"github.com/rehearse/rehearse/internal/render/chart"
	"github.com/rehearse/rehearse/internal/render/packagefile"
	"github.com/rehearse/rehearse/internal/sys/progress"
	"github.com/rehearse/rehearse/internal/sys/userfile"
)

// Render is the render that the apply and oci legs would deliver. With canonical, each field that would keep
// Argo CD OutOfSync is written as the API server stores it; only then does a cluster start.
func Render(
	ctx context.Context,
	supply *Supply,
	request *Request,
	canonical bool,
	board *progress.Board,
) (b *bundle.Bundle, err error) {
	own := *request
	own.Legs = []delivery.Leg{delivery.OCI}
	own.Phases = []delivery.Phase{delivery.Install}
	r := &run{request: &own, supply: supply, board: board, secrets: redact.New()}
	err = Run(
		ctx,
		board,
		r.secrets,
		r.learnSecrets,
		Step{"read inputs", r.readInputs},
		Step{"render", func(ctx context.Context) (err error) {
			b, err = r.render(ctx, canonical)
			return err
		}},
	)
	return b, err
}

func (r *run) render(ctx context.Context, canonical bool) (*bundle.Bundle, error) {
	s := r.in.chart
	rendered, err := s.shipped(delivery.Install)
	if err != nil {
		return nil, err
	}
	if len(rendered) == 0 {
		return nil, fmt.Errorf("%s renders no object. Check the values", s.Release.Chart.Ref)
	}

	generated := s.generated(rendered)
	c := s.Release.Chart
	index := bundle.Index{Release: s.Release.Name, Namespace: s.Release.Namespace, Origin: bundle.Origin{
		Name:        c.Name,
		Version:     c.Version,
		SHA256:      c.SHA256,
		KubeVersion: s.Release.KubeVersion,
		Hooks:       string(s.Hooks),
		APIVersions: s.APIVersions,
	}}
	if selection := s.origin.selection; selection != nil {
		index.Origin.Package = selection.Record.Name
		index.Origin.Base = selection.Name
		if index.Requires, err = requirements(selection, rendered); err != nil {
			return nil, err
		}
	}

	if canonical {
		if rendered, index.Canonicalized, err = r.canonicalize(ctx, rendered); err != nil {
			return nil, err
		}
	}

	b, err := bundle.New(index, rendered, append(redact.Credentials(s.Release.Values), c.Credentials()...))
	if err != nil {
		return nil, err
	}

	b.MarkGenerated(generated)
	b.NoteSensitive(r.secrets)
	return b, nil
}

// generated gives, for each object of a render, the fields that a second render makes otherwise, and the functions that
// do.
func (s *subject) generated(first []manifest.Manifest) []map[string][]string {
	again, _ := s.shipped(delivery.Resync)
	positions := map[object.Key]int{}
	for j, m := range slices.Backward(again) {
		positions[m.Key()] = j
	}

	all := make([]map[string][]string, len(first))
	for i, m := range first {
		j, found := positions[m.Key()]
		if !found {
			j = -1
		}
		if i < len(again) && (j < 0 || again[i].Key() == m.Key()) {
			j = i
		}

		paths := []object.Path{object.Fields("metadata", "name")}
		if j >= 0 {
			paths = compare.Paths(compare.Diff(object.AsStored(m.Object), object.AsStored(again[j].Object)))
		}

		for _, path := range paths {
			functions := s.lab.Generated(chart.Offline(s.APIVersions), m.Key(), path)
			// The first render always lists a map in one order.
			if slices.ContainsFunc(functions, func(name string) bool { return name != "keys" && name != "values" }) ||
				len(functions) == 0 {
				name := path.String()
				if all[i] == nil {
					all[i] = map[string][]string{}
				}
				if m.Key().IsSecret() && path.Under("data") {
					name = path.Last()
				}
				all[i][name] = append([]string{}, functions...)
			}
		}
	}

	return all
}

// requirements are what a package needs of a cluster, as a Facts file. Of a base's facts, the nodes and the
// classes only describe a cluster; those that the render uses are checked anyway.
func requirements(selection *packagefile.Selection, rendered []manifest.Manifest) (string, error) {
	given, _, err := facts.Load(selection.Facts)
	if err != nil {
		return "", err
	}

	given = given.For(string(delivery.Apply), rendered)
	required := selection.Requires.For(string(delivery.Apply), rendered)
	required.Require(
		facts.Facts{
			Namespaces:   given.Namespaces,
			Secrets:      given.Secrets,
			CRDs:         given.CRDs,
			MinimumNodes: given.MinimumNodes,
		},
	)
	if len(
		required.Namespaces,
	)+len(
		required.Secrets,
	)+len(
		required.CRDs,
	)+len(
		required.StorageClasses,
	)+required.MinimumNodes == 0 {
		return "", nil
	}

	required.Header = userfile.Header{APIVersion: userfile.APIVersion, Kind: "Facts"}
	return required.YAML(), nil
}
