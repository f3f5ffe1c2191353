// Package stage is what all legs share: one cluster, the phases that are played on it, the waits, and the checks that
// the user has asked for. It knows no installer, and of the cluster only its traits.
package stage

import (
	"context"
	"fmt"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/dynamic"

	"github.com/rehearse/rehearse/internal/cluster"
	"github.com/rehearse/rehearse/internal/model/clusters"
	"github.com/rehearse/rehearse/internal/model/delivery"
	"github.com/rehearse/rehearse/internal/model/legs"
	"github.com/rehearse/rehearse/internal/model/object"
	"github.com/rehearse/rehearse/internal/model/snapshot"
	"github.com/rehearse/rehearse/internal/model/workload"
	"github.com/rehearse/rehearse/internal/sys/buildinfo"
)

// Installer is one way to deliver. What the cluster refuses goes into the record. An error means that rehearse itself
// could not go on.
type Installer interface {
	Deliver(ctx context.Context, record *delivery.Record, input *Input) error
	Remove(ctx context.Context, record *delivery.Record, input *Input) error
}

// Tester is an installer that can run a chart's tests.
type Tester interface {
	// Test returns the record of the tests of what another record has delivered.
	Test(ctx context.Context, delivered *delivery.Record, input *Input) (*delivery.Record, error)
	// TryTests returns what the cluster would refuse of those tests, and runs none.
	TryTests(ctx context.Context, delivered *delivery.Record) ([]delivery.Refusal, error)
}

// Limits are how long a command or a real cluster's phase may take, and where files may go.
type Limits struct {
	Timeout time.Duration
	Scratch string
}

// Stage is one cluster, through the phases that are played on it.
type Stage struct {
	cluster.Cluster
	// Client makes rehearse's own writes.
	Client dynamic.Interface
	// Setting is what each record starts from.
	Setting delivery.Setting

	scratch  string
	deadline *cluster.Deadline
	// abandoned holds the objects that have been waited for in vain.
	abandoned map[object.Key]bool
	// last is the record of the phase before.
	last   *delivery.Record
	latest *snapshot.Snapshot
	// barrier is nil unless several deliveries are at work side by side.
	barrier *barrier

	// due are the checks that the phase at hand has yet to run, and done the others.
	due     Checks
	done    []delivery.Check
	release string
}

// New is the stage of a cluster that has no facts yet.
func New(c cluster.Cluster, traits clusters.Traits, limits Limits) *Stage {
	return &Stage{
		Cluster:   c,
		Client:    dynamic.NewForConfigOrDie(c.Observer().RESTConfig()),
		Setting:   delivery.Setting{Cluster: traits},
		scratch:   limits.Scratch,
		deadline:  &cluster.Deadline{Timeout: limits.Timeout},
		abandoned: map[object.Key]bool{},
	}
}

// StartFrom makes the next phase the first of a release, on a cluster that is as the baseline has it.
func (s *Stage) StartFrom(baseline *snapshot.Snapshot) {
	s.Setting.Baseline = baseline
	s.last = nil
}

// Turn is one phase of one leg.
type Turn struct {
	Installer Installer
	Leg       legs.Name
	Phase     delivery.Phase
	Input     *Input
	Checks    Checks
}

// Play runs one phase, and returns once all that was delivered is ready or has a cause.
func (s *Stage) Play(ctx context.Context, turn Turn) (*delivery.Record, error) {
	record := &delivery.Record{Setting: s.Setting, Phase: turn.Phase, Previous: s.last}
	record.Leg = turn.Leg
	record.Namespace = turn.Input.Release.Namespace
	record.Given = turn.Input.Given

	s.Begin(turn.Phase, turn.Checks, turn.Input.Release.Name)
	if err := s.deliver(ctx, turn, record); err != nil {
		return nil, s.Explain(ctx, err)
	}
	if err := s.checkTurn(ctx, turn, record); err != nil {
		return nil, s.Explain(ctx, err)
	}

	record.Checks = s.done
	record.Assumptions = s.Assumptions(record.After)
	s.last = record
	return record, nil
}

// Begin starts a phase: its checks are due, and its time starts to run. release may be empty.
func (s *Stage) Begin(phase delivery.Phase, checks Checks, release string) {
	s.due = checks
	s.done = nil
	s.release = release
	s.deadline.Restart()

	// A new version may mend a real container, with no change that a rule could see.
	if s.Setting.Cluster.RunsContainers && phase != delivery.Resync {
		clear(s.abandoned)
	}
}

func (s *Stage) deliver(ctx context.Context, turn Turn, record *delivery.Record) (err error) {
	if s.last != nil {
		if err := s.ExpireJobs(ctx, s.last.After); err != nil {
			return err
		}
	}

	if record.Before, err = s.Now(ctx); err != nil {
		return err
	}

	work := turn.Installer.Deliver
	if turn.Phase == delivery.Uninstall {
		work = turn.Installer.Remove
	}
	if err := work(ctx, record, turn.Input); err != nil {
		return err
	}

	record.After, err = s.Await(ctx, record)
	return err
}

// Await lets pods start, and returns the cluster once all that a record has delivered is ready or has a cause.
func (s *Stage) Await(ctx context.Context, record *delivery.Record) (*snapshot.Snapshot, error) {
	if s.barrier != nil {
		return s.barrier.await(ctx, record)
	}
	return s.awaitAll(ctx, record)
}

func (s *Stage) awaitAll(ctx context.Context, records ...*delivery.Record) (*snapshot.Snapshot, error) {
	// Only now is it known what a chart renders once it sees the cluster.
	nodes := s.Setting.Facts.NodeObjects(buildinfo.Kubernetes())
	for _, record := range records {
		if err := workload.CheckCount(record.Objects(), nodes); err != nil {
			return nil, err
		}
	}

	now, err := s.Wait(ctx, &cluster.Wait{
		Setting:   s.Setting,
		Records:   records,
		Abandoned: s.abandoned,
		Deadline:  s.deadline,
		Unblock: func(ctx context.Context, now *snapshot.Snapshot) (bool, error) {
			return s.execIfStuck(ctx, now, records)
		},
	})

	s.latest = now
	return now, err
}

// Now is the cluster once it has caught up with the last write.
func (s *Stage) Now(ctx context.Context) (_ *snapshot.Snapshot, err error) {
	s.latest, err = s.Cluster.Now(ctx)
	return s.latest, err
}

// Latest is what Now or Await has returned last. Deliveries that run side by side may ask for it at any time.
func (s *Stage) Latest() *snapshot.Snapshot { return s.latest }

// Kinds returns what the cluster serves once it has caught up, without letting pods start.
func (s *Stage) Kinds(ctx context.Context) (snapshot.Kinds, error) {
	now, err := s.Now(ctx)
	if err != nil {
		return nil, fmt.Errorf("asking what the cluster serves: %w", err)
	}
	return now.Kinds, nil
}

// Patch merges fields into a live object, as a controller would that runs on the cluster.
func (s *Stage) Patch(ctx context.Context, now *snapshot.Snapshot, key object.Key, patch []byte) error {
	resource := cluster.ResourceFor(s.Client, now.Kinds, now.Get(key))

	_, err := resource.Patch(ctx, key.Name, types.MergePatchType, patch, metav1.PatchOptions{})
	if apierrors.IsNotFound(err) {
		return nil
	}
	return err
}
