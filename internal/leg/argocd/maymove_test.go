package argocd

import (
	"testing"

	"github.com/rehearse/rehearse/internal/model/delivery"
	"github.com/rehearse/rehearse/internal/model/object"
	"github.com/rehearse/rehearse/internal/model/refusal"
	"github.com/rehearse/rehearse/internal/model/snapshot"
)

func TestAKindThatCameDuringAnAttemptEarnsAnother(t *testing.T) {
	no := delivery.Refusal{Object: object.Ref{APIVersion: "example.com/v1", Kind: "Widget", Name: "w"}}
	no.Reason = refusal.MissingKind
	no.Whole = `no matches for kind "Widget" in version "example.com/v1"`

	for _, isServed := range []bool{true, false} {
		now := &snapshot.Snapshot{Kinds: snapshot.Kinds{}}
		if isServed {
			now.Kinds[no.Object.Key().GroupKind()] = snapshot.Kind{}
		}

		m := &Member{}
		m.attempts = 1
		m.seen = now
		m.record = &delivery.Record{Refusals: []delivery.Refusal{no}, Reconciler: &delivery.Reconciler{Failed: true}}

		if m.MayMove(now) != isServed {
			t.Errorf("the kind is served: %t, but another attempt is due: %t", isServed, !isServed)
		}
	}
}
