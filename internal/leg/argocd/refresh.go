package argocd

import (
	"context"
	"slices"

	"github.com/rehearse/rehearse/internal/gitops/argo"
	"github.com/rehearse/rehearse/internal/model/object"
	"github.com/rehearse/rehearse/internal/model/snapshot"
)

// refresh has Argo CD compare the Application with the cluster, and says what of the last comparison may be kept.
func (d *driver) refresh(ctx context.Context, hard bool) (_ argo.State, err error) {
	request := argo.Refresh{Name: d.name, Hard: hard}

	// On a real cluster more changes than a snapshot shows.
	if now := d.stage.Latest(); !d.stage.Setting.Cluster.RunsContainers {
		request.SameCluster = d.caughtUpWith != nil && isSameBut(d.record.Staged, d.caughtUpWith, now)
		request.PureCRDs = !admissionSeesCRDs(now)
	}

	if !request.SameCluster {
		d.caughtUpWith = nil
	}

	d.compared, err = argo.RefreshCall.Do(ctx, d.hub.Process, request)
	return d.compared, err
}

// cacheCRDDiffs refreshes in the middle of a sync that has written a CRD, as Argo CD does at that event. Each step of
// a sync diffs all that has changed since the last refresh, and only a refresh keeps its diffs.
func (d *driver) cacheCRDDiffs(ctx context.Context, now *snapshot.Snapshot) error {
	isWrittenCRD := func(cached argo.Resource) bool {
		key := cached.Key
		key.Namespace = "" // Argo CD gives an object that is not live yet the destination's
		return key.IsCRD() && now.Has(key) && now.Get(key).GetResourceVersion() != cached.ResourceVersion
	}

	// With client-side diffs the next refresh would not keep them.
	policy := d.compared.App.Spec.SyncPolicy
	diffsOnServer := policy != nil && policy.SyncOptions.HasOption(serverSideApply)

	if !diffsOnServer || d.stage.Setting.Cluster.RunsContainers ||
		!slices.ContainsFunc(d.compared.Resources, isWrittenCRD) {
		return nil
	}

	_, err := d.refresh(ctx, false)
	return err
}

// isSameBut reports whether nothing has been written between two snapshots but some staged Secrets. Argo CD does not
// manage those, and only a policy could read them in a dry run.
func isSameBut(staged []object.Ref, before, now *snapshot.Snapshot) bool {
	if before == now {
		return true
	}

	hasPolicy := func(kind string) bool { return len(now.List(admissionGroup, kind)) > 0 }
	if len(staged) == 0 || slices.ContainsFunc(policyKinds, hasPolicy) || !slices.Equal(before.Keys(), now.Keys()) {
		return false
	}

	isStaged := map[object.Key]bool{}
	for _, ref := range staged {
		isStaged[ref.Key()] = true
	}

	return !slices.ContainsFunc(now.Keys(), func(key object.Key) bool {
		return !isStaged[key] && now.Get(key).GetResourceVersion() != before.Get(key).GetResourceVersion()
	})
}

const admissionGroup = "admissionregistration.k8s.io"

var (
	webhookKinds = []string{"MutatingWebhookConfiguration", "ValidatingWebhookConfiguration"}
	policyKinds  = []string{"MutatingAdmissionPolicy", "ValidatingAdmissionPolicy"}
)

// admissionSeesCRDs reports whether any rule of a webhook or a policy is for the group of CRDs.
func admissionSeesCRDs(now *snapshot.Snapshot) (sees bool) {
	for _, kind := range slices.Concat(webhookKinds, policyKinds) {
		for _, o := range now.List(admissionGroup, kind) {
			object.Walk(o.Object, func(path object.Path, value any) bool {
				sees = sees || (path.Last() == "apiGroups" && (value == "*" || value == "apiextensions.k8s.io"))
				return true
			})
		}
	}
	return sees
}
