// Package leg delivers a release to a cluster, in each of the ways. An installer only delivers: waiting,
// stand-ins and snapshots are the stage's, and judging is the diagnosis's.
package leg

import (
	"context"
	"fmt"
	"slices"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/dynamic"

	"github.com/rehearse/rehearse/internal/cluster/embedded"
	"github.com/rehearse/rehearse/internal/cluster/existing"
	"github.com/rehearse/rehearse/internal/cluster/observe"
	"github.com/rehearse/rehearse/internal/diagnose/assume"
	"github.com/rehearse/rehearse/internal/gitops/argo"
	"github.com/rehearse/rehearse/internal/model/delivery"
	"github.com/rehearse/rehearse/internal/model/manifest"
	"github.com/rehearse/rehearse/internal/model/object"
	"github.com/rehearse/rehearse/internal/model/snapshot"
	"github.com/rehearse/rehearse/internal/sys/child"
)

// Installer is one way to deliver. What the cluster refuses goes into the record; an error means that
// rehearse itself could not go on.
type Installer interface {
	Deliver(ctx context.Context, record *delivery.Record, input *Input) error
	Remove(ctx context.Context, record *delivery.Record, input *Input) error
}

// host is a cluster that may go away.
type host interface {
	// Guard returns a context that ends if it does.
	Guard(context.Context) (context.Context, context.CancelFunc)
	// Explain replaces an error by that cause.
	Explain(context.Context, error) error
}

type observer interface {
	Take(context.Context, embedded.Wait) (*snapshot.Snapshot, error)
	Progress() int64
	UseChecks(argo.HealthChecks)
}

// Limits are how long a command or a real cluster's phase may take, and where files may go.
type Limits struct {
	Timeout time.Duration
	Scratch string
}

// OnEmbedded is the stage of an embedded cluster.
func OnEmbedded(c *embedded.Cluster, limits Limits) *Stage {
	return (&Stage{host: c, observer: observe.New(c), embedded: c, Access: c.Installer(), own: c.Observer()}).with(
		limits,
	)
}

// OnBorrowed is the stage of a real cluster, on which nothing is simulated or assumed.
func OnBorrowed(loan *existing.Loan, limits Limits) *Stage {
	return (&Stage{host: loan, observer: loan, loan: loan, Access: loan.Access, own: loan.Access}).with(limits)
}

func (s *Stage) with(limits Limits) *Stage {
	s.client = dynamic.NewForConfigOrDie(s.own.RESTConfig())
	s.abandoned = map[object.Key]bool{}
	s.timeout = limits.Timeout
	s.scratch = limits.Scratch
	return s
}

// Stage is one cluster, through the phases that are played on it.
type Stage struct {
	host
	observer observer
	// Of these two, one is nil.
	embedded *embedded.Cluster
	loan     *existing.Loan
	// Access is the installers'. own is for rehearse's own writes, which client makes.
	Access, own child.Access
	client      dynamic.Interface
	setting     delivery.Setting
	timeout     time.Duration
	scratch     string

	// due are the checks that the phase at hand has yet to run, and done the others.
	due      Checks
	done     []delivery.Check
	release  string
	deadline time.Time

	last        *delivery.Record
	assumptions []delivery.Assumption
	// abandoned holds the objects that have once been waited for in vain.
	abandoned map[object.Key]bool
	// company is nil unless several members are at work.
	company *company
}

// Play runs one phase, and returns once the cluster is ready or quiet. If it fails, the record holds what is known so
// far.
func (s *Stage) Play(
	ctx context.Context,
	installer Installer,
	leg delivery.Leg,
	phase delivery.Phase,
	input *Input,
	checks Checks,
) (*delivery.Record, error) {
	record := s.newRecord(leg, phase, input)
	s.Begin(phase, checks, input.Release.Name)
	err := s.play(ctx, installer, record, input)
	if err != nil {
		return record, s.Explain(ctx, err)
	}
	record.Assumptions = s.Assumptions(record.After)
	s.last = record
	return record, nil
}

// Assumptions lists what has been taken as done on the way to a snapshot.
func (s *Stage) Assumptions(now *snapshot.Snapshot) []delivery.Assumption {
	if s.loan != nil {
		return nil
	}
	return slices.Concat(s.assumptions, assume.Backends(now))
}

// Now is the cluster once it has caught up. No pod starts for it.
func (s *Stage) Now(ctx context.Context) (*snapshot.Snapshot, error) {
	return s.observer.Take(ctx, embedded.Wait{})
}

// Patch merges fields into a live object, as a controller would that runs on the cluster.
func (s *Stage) Patch(ctx context.Context, now *snapshot.Snapshot, key object.Key, patch []byte) error {
	_, err := resourceFor(
		s.client,
		now.Kinds,
		now.Get(key),
	).Patch(ctx, key.Name, types.MergePatchType, patch, metav1.PatchOptions{})
	if apierrors.IsNotFound(err) {
		return nil
	}
	return err
}

// Baseline is the cluster with its facts, before any delivery.
func (s *Stage) Baseline() *snapshot.Snapshot { return s.setting.Baseline }

// UseChecks gives the stage the health checks that its Argo CD has, before anything is delivered.
func (s *Stage) UseChecks(checks argo.HealthChecks) { s.observer.UseChecks(checks) }

func (s *Stage) newRecord(leg delivery.Leg, phase delivery.Phase, input *Input) *delivery.Record {
	record := &delivery.Record{Setting: s.setting, Phase: phase, Previous: s.last}
	record.Leg = leg
	record.Namespace = input.Release.Namespace
	record.Given = input.Given
	return record
}

func (s *Stage) play(ctx context.Context, installer Installer, record *delivery.Record, input *Input) (err error) {
	if s.last != nil {
		if err := s.ExpireJobs(ctx, s.last.After); err != nil {
			return err
		}
	}

	if record.Before, err = s.observer.Take(ctx, embedded.Wait{}); err != nil {
		return err
	}

	if record.Phase == delivery.Uninstall {
		err = installer.Remove(ctx, record, input)
	} else {
		err = installer.Deliver(ctx, record, input)
	}

	if err == nil {
		record.After, err = s.await(ctx, record)
	}

	if err == nil && s.hasChecks(record) {
		_, err = s.Check(ctx, record)
		if err == nil {
			record.After, err = s.await(ctx, record)
		}
	}

	if err == nil && s.due.HelmTest && record.Leg == delivery.Helm {
		err = s.test(ctx, record, input)
	}

	record.Checks = s.done
	return err
}

// place puts a render into the record, each object in its namespace and in the role that the leg gives it.
func place(record *delivery.Record, manifests []manifest.Manifest, role func(manifest.Manifest) delivery.Role) {
	items := make([]delivery.Item, len(manifests))
	for i, m := range manifest.Place(manifests, record.Namespace, record.Before.Kinds.Namespaced) {
		items[i] = delivery.Item{Manifest: m, Role: role(m)}
	}
	record.SetItems(items)
}

// kinds returns what the cluster serves once it has caught up, without letting pods start.
func (s *Stage) kinds(ctx context.Context) (snapshot.Kinds, error) {
	now, err := s.observer.Take(ctx, embedded.Wait{})
	if err != nil {
		return nil, fmt.Errorf("asking what the cluster serves: %w", err)
	}
	return now.Kinds, nil
}
