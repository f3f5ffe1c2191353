package cluster

import (
	"context"
	"encoding/json"
	"fmt"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/dynamic"

	"github.com/rehearse/rehearse/internal/diagnose/assume"
	"github.com/rehearse/rehearse/internal/model/delivery"
	"github.com/rehearse/rehearse/internal/model/object"
	"github.com/rehearse/rehearse/internal/model/refusal"
	"github.com/rehearse/rehearse/internal/model/snapshot"
)

// StandIns makes the writes of what does not run on a cluster.
type StandIns struct {
	Client dynamic.Interface
	// Assumed is what the writes so far have taken as done.
	Assumed []delivery.Assumption
}

// Make carries out a plan, and reports whether it did anything. tried holds what it has tried before, so that nothing
// is tried twice.
func (s *StandIns) Make(
	ctx context.Context, plan []assume.StandIn, now *snapshot.Snapshot, tried map[string]bool,
) (acted bool, _ error) {
	for _, standIn := range plan {
		patch, err := json.Marshal(standIn.Patch)
		if err != nil {
			return false, err
		}
		if tried[string(patch)] {
			continue
		}

		tried[string(patch)] = true
		acted = true

		// What the cluster refuses us it would refuse the container, and the need then stays unmet.
		err = s.write(ctx, standIn, patch, now)
		if err != nil && !refusal.Is(err) {
			return false, fmt.Errorf("standing in for %s: %w", object.KeyOf(standIn.Patch), err)
		}
		if err == nil && standIn.Assumption.Message != "" {
			s.Assumed = append(s.Assumed, standIn.Assumption)
		}
	}

	return acted, nil
}

func (s *StandIns) write(
	ctx context.Context, standIn assume.StandIn, patch []byte, now *snapshot.Snapshot,
) (err error) {
	key := object.KeyOf(standIn.Patch)
	client := ResourceFor(s.Client, now.Kinds, standIn.Patch)

	switch {
	case !now.Has(key):
		_, err = client.Create(ctx, standIn.Patch, metav1.CreateOptions{})
	case standIn.Status:
		_, err = client.Patch(ctx, key.Name, types.MergePatchType, patch, metav1.PatchOptions{}, "status")
	default:
		_, err = client.Patch(ctx, key.Name, types.MergePatchType, patch, metav1.PatchOptions{})
	}
	return err
}
