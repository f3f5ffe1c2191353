package leg

import (
	"context"
	"fmt"
	"regexp"
	"strings"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/rest"

	"github.com/rehearse/rehearse/internal/cluster/embedded"
	"github.com/rehearse/rehearse/internal/model/delivery"
	"github.com/rehearse/rehearse/internal/model/manifest"
	"github.com/rehearse/rehearse/internal/model/object"
	"github.com/rehearse/rehearse/internal/model/snapshot"
)

// Written is what a cluster has taken of a delivery.
type Written struct {
	Applied []object.Ref
	// Unsure was sent last, and not answered.
	Unsure *object.Ref
}

// ApplyLive delivers a record's items to a live cluster as the apply leg does. kinds returns what it serves once its
// CRDs are established. What was written is told with an error too.
func ApplyLive(
	ctx context.Context,
	config *rest.Config,
	record *delivery.Record,
	force bool,
	kinds func(context.Context) (snapshot.Kinds, error),
) (Written, error) {
	k := &kubectl{kinds: kinds, client: dynamic.NewForConfigOrDie(config), manager: applyManager, force: force}
	namespace := object.Ref{APIVersion: "v1", Kind: "Namespace", Name: record.Namespace}

	switch err := k.ensureNamespace(ctx, record); {
	case err == nil:
		if !record.Before.Has(namespace.Key()) && !record.Brings(namespace.Key()) {
			k.written.Applied = []object.Ref{namespace}
		}
	case apierrors.IsAlreadyExists(err):
	case apierrors.IsForbidden(err) && !record.Before.Lacks(namespace.Key()): // it may well be there
	default:
		return k.written, fmt.Errorf("creating the namespace %s: %w", record.Namespace, err)
	}

	err := k.applyAll(ctx, record, record.Items)
	return k.written, err
}

var (
	// lacksPrerequisite matches the API server's own words for what the check of prerequisites looks for.
	lacksPrerequisite = regexp.MustCompile(
		`^(namespaces "[^"]+" not found|no matches for kind .*|pods "[^"]+" is forbidden: ` +
			`(error looking up service account .* not found|no PriorityClass with name \S+ was found|pod rejected: RuntimeClass "[^"]+" not found))$`,
	)
	// namesMissing matches the kind and the name of an object that a webhook or a policy has looked for.
	namesMissing = regexp.MustCompile(`(?i)([a-z]+)[a-z0-9.]* \\?"?(?:[\w.-]+/)?([\w.:-]+)\\?"? (?:was )?not found`)
)

// dependsOnOthers reports whether a refusal is for want of another object, which is either reported as a
// prerequisite or comes with the render.
func dependsOnOthers(record *delivery.Record, refusal string) bool {
	if lacksPrerequisite.MatchString(refusal) {
		return true
	}

	for _, match := range namesMissing.FindAllStringSubmatch(refusal, -1) {
		kind := match[1]
		name := match[2]
		for _, item := range record.Items {
			key := item.Key()
			isNamed := strings.EqualFold(kind, key.Kind) || kind == record.Before.Kinds[key.GroupKind()].Resource
			if isNamed && key.Name == name && !record.Before.Has(key) {
				return true
			}
		}
	}
	return false
}

// DryRun records what the API server would refuse of a record's items, as far as it can tell without the others.
func DryRun(ctx context.Context, config *rest.Config, record *delivery.Record, force bool) error {
	k := &kubectl{
		client:  dynamic.NewForConfigOrDie(config),
		manager: applyManager,
		force:   force,
		dryRun:  []string{metav1.DryRunAll},
	}
	redefined := map[schema.GroupKind]bool{}
	for _, item := range record.Items {
		if item.Key().IsCRD() {
			redefined[manifest.DefinedKind(item.Object)] = true
		}
	}

	for _, item := range record.Items {
		if redefined[item.Key().GroupKind()] {
			continue
		}
		if err := k.apply(ctx, record.Before.Kinds, item.Object); err != nil && !isRefusal(err) {
			return fmt.Errorf("trying %s: %w", item.Ref(), err)
		} else if err != nil && !dependsOnOthers(record, err.Error()) {
			record.Refuse(item.Ref(), err.Error())
		}
	}
	return nil
}

// StandBy does what containers would on a cluster that people use by hand, until ctx ends.
func (s *Stage) StandBy(ctx context.Context, assumed func(delivery.Assumption)) error {
	record := &delivery.Record{Setting: s.setting}
	for wait := (embedded.Wait{}); ; {
		now, err := s.observer.Take(ctx, wait)
		if err == nil {
			_, err = s.standIn(ctx, record, now, map[string]bool{})
		}
		if err != nil {
			return err
		}

		for _, assumption := range s.assumptions {
			assumed(assumption)
		}

		s.assumptions = nil
		wait = embedded.Wait{Patience: time.Minute, After: s.observer.Progress()}
	}
}
