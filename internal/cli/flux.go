package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/spf13/cobra"

	"github.com/rehearse/rehearse/internal/job/affected"
	"github.com/rehearse/rehearse/internal/job/fluxwalk"
	"github.com/rehearse/rehearse/internal/job/run"
	"github.com/rehearse/rehearse/internal/job/walk"
	"github.com/rehearse/rehearse/internal/receipt"
	"github.com/rehearse/rehearse/internal/receipt/report"
)

// installer is who delivers what a walk is given.
type installer string

const (
	byArgoCD installer = "argocd"
	byFlux   installer = receipt.Flux
)

// ofArgoCD are the flags of walk that mean nothing to Flux.
var ofArgoCD = []string{"values", "argocd-cm", "elements", "plugin", "allow-exec", "order", "helm"}

// findFlux returns the job of a walk that is Flux's, or nil. Where both have something, Argo CD is the default, and the
// request learns what is left out.
func findFlux(command *cobra.Command, pool *run.Pool, request *walk.Request, asked installer) (*fluxwalk.Job, error) {
	if asked == byArgoCD {
		return nil, nil
	}

	job, err := fluxwalk.Open(command.Context(), pool, fluxwalk.Request{
		Target:       request.Target,
		Input:        request.Input,
		From:         request.From,
		ChangedSince: request.ChangedSince,
		Destinations: request.Destinations,
		Phases:       request.Phases,
		Config:       request.Config,
		Artifacts:    request.Artifacts,
		Command:      request.Command,
	})

	switch {
	case job != nil && job.HasArgoCD() && asked != byFlux:
		request.LeftOut = fmt.Sprintf("what Flux delivers from %s was not walked. --installer flux walks it",
			report.Some(job.EntryDirs()))
		return nil, nil
	case err != nil:
		return nil, err
	case job == nil && asked == byFlux:
		return nil, errors.New("there is no Kustomization or HelmRelease of Flux's. Give the folder of a cluster")
	case job == nil:
		return nil, nil
	}
	return job, checkFluxFlags(command, request.Target)
}

func checkFluxFlags(command *cobra.Command, target run.Target) error {
	if i := slices.IndexFunc(ofArgoCD, command.Flags().Changed); i >= 0 {
		return fmt.Errorf("--%s is for Argo CD, and this is a Flux repository. Leave it out", ofArgoCD[i])
	}

	if _, leftOut := target.OnEmbedded(); leftOut {
		return errors.New("a Flux repository is walked on the embedded cluster alone. " +
			"Leave out --cluster, --exec and the other flags for containers")
	}
	return nil
}

// findAffected compares two revisions, for Argo CD and for Flux.
func findAffected(
	ctx context.Context, pool *run.Pool, request affected.Request, base, head string, withDiff bool,
) (*receipt.Affected, error) {
	asked := fluxwalk.Request{Target: request.Target, Input: request.Input, ChangedSince: base, Head: head}
	flux, notOpened := fluxwalk.Open(ctx, pool, asked)

	request.MayBeEmpty = flux != nil
	outcome, err := affected.Between(ctx, pool, request, base, head, withDiff)
	if err = cmp.Or(err, notOpened); err != nil || flux == nil {
		return outcome, err
	}

	if err := flux.Plan(ctx); err != nil {
		return nil, err
	}
	flux.AddTo(outcome, withDiff)
	return outcome, nil
}
