package run

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"

	"github.com/rehearse/rehearse/internal/cluster/existing"
	"github.com/rehearse/rehearse/internal/cluster/kind"
	"github.com/rehearse/rehearse/internal/leg"
	"github.com/rehearse/rehearse/internal/model/object"
	"github.com/rehearse/rehearse/internal/receipt"
	"github.com/rehearse/rehearse/internal/sys/buildinfo"
)

// Stage is a cluster with the facts on it, for one leg.
type Stage struct {
	*leg.Stage
	// Close ends the leg's use of it, and lists what the leg may have left on a real one.
	Close func(context.Context) (doubtful []object.Ref, _ error)
}

// Stage returns the target's cluster, untouched but for the setup.
func (s *Supply) Stage(ctx context.Context, target Target, setup *leg.Setup) (stage Stage, err error) {
	limits := leg.Limits{Timeout: target.Timeout, Scratch: s.Dir()}
	if !target.IsReal() {
		c, err := s.Cluster(ctx, setup.KubeVersion)
		if err != nil {
			return stage, err
		}
		stage.Close = func(context.Context) ([]object.Ref, error) { c.Stop(); return nil, nil }
		stage.Stage = leg.OnEmbedded(c, limits)
	} else {
		at, err := s.sites.take(ctx, s, target, setup)
		if err != nil {
			return stage, err
		}

		loan, err := at.Lend(ctx)
		if err != nil {
			s.sites.give(at)
			return stage, err
		}

		stage.Close = func(ctx context.Context) ([]object.Ref, error) { defer s.sites.give(at); return loan.Return(ctx) }
		stage.Stage = leg.OnBorrowed(loan, limits)
	}

	if err := stage.SetUp(ctx, setup); err != nil {
		_, unclean := stage.Close(ctx)
		return Stage{}, errors.Join(err, unclean)
	}

	return stage, nil
}

// sites are the real clusters of a supply. Unlike embedded ones they come back, once they are clean.
type sites struct {
	mu  sync.Mutex
	all []*site
}

type site struct {
	*existing.Cluster
	// made is nil for the user's own cluster. nodes is the digest of those that kind was asked for.
	made  *kind.Cluster
	nodes string
	busy  bool
}

func (s *sites) take(ctx context.Context, supply *Supply, target Target, setup *leg.Setup) (at *site, err error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	at = &site{busy: true}
	from := target.Context
	nodes := setup.Facts.NodeObjects(setup.KubeVersion)
	if target.Cluster == Kind {
		at.nodes = receipt.Digest(nodes)
	}

	if i := slices.IndexFunc(s.all, func(have *site) bool { return !have.busy && have.nodes == at.nodes }); i >= 0 {
		s.all[i].busy = true
		return s.all[i], nil
	}

	if target.Cluster == Existing && len(s.all) > 0 {
		return nil, errors.New(
			"the set goes to several clusters, and --cluster existing is one. Walk one at a time with --destination",
		)
	}

	if target.Cluster == Kind {
		if err := s.closeIdle(); err != nil {
			return nil, err
		}
		if at.made, err = kind.Create(ctx, supply.Dir(), setup.KubeVersion, nodes, supply.Say); err != nil {
			return nil, err
		}
		from = at.made.Context
	}

	if at.Cluster, err = existing.Take(ctx, from, target.Timeout, supply.Say); err != nil {
		return nil, errors.Join(err, at.close())
	}

	at.Throwaway, s.all = at.made != nil, append(s.all, at)
	return at, nil
}

func (s *sites) give(at *site) {
	s.mu.Lock()
	defer s.mu.Unlock()
	at.busy = false
}

func (s *sites) closeIdle() (err error) {
	s.all = slices.DeleteFunc(s.all, func(at *site) bool {
		if !at.busy {
			err = errors.Join(err, at.close())
		}
		return !at.busy
	})
	return err
}

func (s *sites) close() (err error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, at := range s.all {
		err = errors.Join(err, at.close())
	}
	s.all = nil
	return err
}

func (at *site) close() (err error) {
	if at.Cluster != nil {
		err = at.Close()
	}
	if at.made != nil {
		return at.made.Delete()
	}
	return err
}

// version is the one that the target's cluster has or will have.
func (t Target) version(ctx context.Context) (string, error) {
	if t.Cluster == Existing {
		return t.Context.Version(ctx)
	}

	version, err := buildinfo.KubeVersion(t.KubeVersion)
	if err != nil {
		return "", fmt.Errorf("--kube-version: %w", err)
	}
	if t.Cluster == Kind && version == buildinfo.Kubernetes() {
		return kind.Version(), nil
	}
	return version, nil
}
