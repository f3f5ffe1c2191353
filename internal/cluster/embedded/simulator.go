package embedded

import (
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"

	"github.com/rehearse/rehearse/internal/cluster"
	"github.com/rehearse/rehearse/internal/diagnose/assume"
	"github.com/rehearse/rehearse/internal/model/delivery"
	"github.com/rehearse/rehearse/internal/model/facts"
	"github.com/rehearse/rehearse/internal/model/object"
	"github.com/rehearse/rehearse/internal/model/refusal"
	"github.com/rehearse/rehearse/internal/model/snapshot"
)

// Seal ends the set-up.
func (c *Cluster) Seal(ctx context.Context, given *facts.Facts) error {
	_, err := SealCall.Do(ctx, c.Process, Cloud{LoadBalancer: *given.LoadBalancer, Metrics: *given.Metrics})
	return err
}

// Baseline lets pods start. What was assumed until then belongs to the facts, and is forgotten.
func (c *Cluster) Baseline(ctx context.Context) (*snapshot.Snapshot, error) {
	c.assumptions = nil
	return c.take(ctx, Settle{StartPods: true})
}

// Describe adds kinds to the cluster's OpenAPI document, which holds no others.
func (c *Cluster) Describe(ctx context.Context, kinds []schema.GroupKind) error {
	_, err := ExpectCall.Do(ctx, c.Process, kinds)
	return err
}

// ExpireJobs does the work of the TTL controller, which does not run: a verdict must not depend on when it is taken.
func (c *Cluster) ExpireJobs(ctx context.Context, now *snapshot.Snapshot) error {
	for _, job := range now.List("batch", "Job") {
		if !object.Has(job, "spec", "ttlSecondsAfterFinished") || !object.ConditionOf(job, "Complete").True() {
			continue
		}

		if err := cluster.Delete(ctx, c.client, now.Kinds, job); err != nil {
			return err
		}
	}
	return nil
}

// Assumptions lists the stand-ins, and the webhooks and aggregated APIs that were taken to answer.
func (c *Cluster) Assumptions(now *snapshot.Snapshot) []delivery.Assumption {
	return slices.Concat(c.assumptions, assume.Backends(now))
}

// standIn does what containers would have done by now, and reports whether it did anything. tried holds what it has
// tried before, so that nothing is tried twice.
func (c *Cluster) standIn(
	ctx context.Context, record *delivery.Record, now *snapshot.Snapshot, tried map[string]bool,
) (acted bool, _ error) {
	for _, standIn := range assume.Plan(record, now) {
		patch, err := json.Marshal(standIn.Patch)
		if err != nil {
			return false, err
		}
		if tried[string(patch)] {
			continue
		}

		tried[string(patch)] = true
		acted = true

		key := object.KeyOf(standIn.Patch)
		client := cluster.ResourceFor(c.client, now.Kinds, standIn.Patch)
		switch {
		case !now.Has(key):
			_, err = client.Create(ctx, standIn.Patch, metav1.CreateOptions{})
		case standIn.Status:
			_, err = client.Patch(ctx, key.Name, types.MergePatchType, patch, metav1.PatchOptions{}, "status")
		default:
			_, err = client.Patch(ctx, key.Name, types.MergePatchType, patch, metav1.PatchOptions{})
		}

		// What the cluster refuses us it would refuse the container, and the need then stays unmet.
		if err == nil {
			c.assumptions = append(c.assumptions, standIn.Assumption)
		} else if !refusal.Is(err) {
			return false, fmt.Errorf("standing in for %s: %w", key, err)
		}
	}
	return acted, nil
}

// StandBy does what containers would on a cluster that people use by hand. It returns only with an error.
func (c *Cluster) StandBy(ctx context.Context, setting delivery.Setting, assumed func(delivery.Assumption)) error {
	record := &delivery.Record{Setting: setting}

	now, err := c.Now(ctx)
	for err == nil {
		if _, err := c.standIn(ctx, record, now, map[string]bool{}); err != nil {
			return err
		}

		for _, assumption := range c.assumptions {
			assumed(assumption)
		}
		c.assumptions = nil

		now, err = c.Next(ctx, time.Minute)
	}
	return err
}
