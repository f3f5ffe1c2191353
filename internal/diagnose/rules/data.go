package rules

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/distribution/reference"

	"github.com/rehearse/rehearse/internal/model/delivery"
	"github.com/rehearse/rehearse/internal/model/finding"
	"github.com/rehearse/rehearse/internal/model/object"
	"github.com/rehearse/rehearse/internal/model/snapshot"
	"github.com/rehearse/rehearse/internal/model/workload"
)

// What the pods find after an upgrade: their data, and their configuration.

var StrandedData = define(Rule{
	ID:       "stranded-data",
	Severity: finding.Watch,
	Topic:    dayTwo,
	Meaning: "After an upgrade a container starts on an empty volume where it had its data, because a StatefulSet, a " +
		"claim or a `subPath` has a new name, or persistence is off. Every installer calls that healthy.",
	Remedy: "Keep the old name, mount the old claim, or copy the data before the upgrade.",
	Check:  strandedData,
})

// dataMount is a place at which a workload's container has a claim, or an emptyDir.
type dataMount struct {
	workload.Mount
	owner object.Ref
	// image is without its tag. claim is that of the first pod, and has no name for an emptyDir.
	image string
	claim object.Key
}

// dataMountsIn lists those of a delivery's workloads that keep running.
func dataMountsIn(v View, record *delivery.Record, cluster *snapshot.Snapshot) (all []dataMount) {
	for _, key := range record.Keys(delivery.Ordinary) {
		o := cluster.Get(key)
		if o == nil || v.templateOf(o) == nil || lastingPods(o) == 0 {
			continue
		}

		template := v.templateOf(o)
		for _, container := range template.Containers() {
			for _, mount := range template.MountsOf(container) {
				claim := object.Core("PersistentVolumeClaim", key.Namespace, claimNameOf(o, template, mount))
				if claim.Name != "" || mount.Volume.EmptyDir != nil {
					all = append(all, dataMount{mount, template.Owner, repositoryOf(container.Image), claim})
				}
			}
		}
	}
	return all
}

func claimNameOf(o *object.Object, template *workload.Template, mount workload.Mount) string {
	if slices.Contains(template.OwnClaims, mount.Name) {
		return fmt.Sprintf("%s-%s-%d", mount.Name, o.GetName(), object.Int(o, "spec", "ordinals", "start"))
	}
	if source := mount.Volume.PersistentVolumeClaim; source != nil {
		return source.ClaimName
	}
	return ""
}

func repositoryOf(image string) string {
	if named, err := reference.ParseNormalizedNamed(image); err == nil {
		return named.Name()
	}
	return image
}

func strandedData(v View) (found []Finding) {
	if v.Phase != delivery.Upgrade || v.Halted() {
		return nil
	}

	now := dataMountsIn(v, v.Record, v.Now)
	for _, old := range dataMountsIn(v, v.Previous, v.Before) {
		// A mount of the whole volume, or of a folder above, still reaches the data.
		reachesIt := func(m dataMount) bool {
			isAbove := m.At != old.At && strings.HasPrefix(old.SubPath+"/", strings.TrimPrefix(m.SubPath+"/", "/"))
			return m.claim == old.claim && (m.SubPath == old.SubPath || isAbove)
		}
		if !v.Before.Has(old.claim) || slices.ContainsFunc(now, reachesIt) {
			continue
		}

		if i := slices.IndexFunc(now, func(m dataMount) bool { return v.replaces(m, old) }); i >= 0 {
			found = append(found, stranded(v, old, now[i]))
		}
	}
	return found
}

// replaces reports whether a mount takes an earlier one's place, and has none of its data.
func (v View) replaces(m, old dataMount) bool {
	// A volume that is filled from a source, or that was there before, may well hold the data.
	if claim := v.Now.Get(m.claim); claim != nil && m.claim != old.claim {
		volume := object.Core("PersistentVolume", "", object.String(claim, "spec", "volumeName"))
		if v.Before.Has(m.claim) || v.Before.Has(volume) || object.Has(claim, "spec", "dataSource") {
			return false
		}
	}

	isRenamed := !v.Brings(old.owner.Key()) && !v.Previous.Brings(m.owner.Key())
	isNewClaim := m.claim.Name != "" && m.claim != old.claim
	return (m.owner == old.owner || isRenamed) && (m.At == old.At || (isNewClaim && m.image == old.image))
}

func stranded(v View, old, m dataMount) Finding {
	has := "the new, empty " + m.claim.String()
	switch m.claim.Name {
	case "":
		has = "an emptyDir"
	case old.claim.Name:
		has = fmt.Sprintf("the subPath %q in place of %q", m.SubPath, old.SubPath)
	}

	fate := fmt.Sprintf("The data stays in %s, where nothing reads it.", old.claim)
	if v.isGone(old.claim) {
		fate = fmt.Sprintf("The upgrade deletes %s, which held the data.", old.claim)
	}

	f := Finding{
		Cause:   old.claim.String(),
		Object:  &m.owner,
		Path:    m.Path,
		Message: fmt.Sprintf("After the upgrade %s has %s at %s. %s", m.owner, has, m.At, fate),
		Follows: old.claim,
	}
	if m.owner != old.owner {
		f.Path = object.Fields("metadata", "name")
		f.Message += fmt.Sprintf(" It was mounted by %s.", old.owner)
	}
	return f
}

var ConfigNotReloaded = define(Rule{
	ID:       "config-not-reloaded",
	Severity: finding.Note,
	Topic:    dayTwo,
	Meaning: "An upgrade changes a ConfigMap or a Secret that running pods read only as they start, through a " +
		"variable, a `subPath` or an init container, and it does not restart them.",
	Remedy: "Put a checksum of it into an annotation of the pod template, or restart the pods.",
	Check:  eachWorkload(staleConfig),
})

func staleConfig(v View, o *object.Object, template *workload.Template) (found []Finding) {
	before := v.Before.Get(object.KeyOf(o))
	if v.Phase != delivery.Upgrade || before == nil || lastingPods(o) == 0 || asksForReloads(o) {
		return nil
	}
	if restartsPods(v.templateOf(before), template) {
		return nil
	}

	for _, need := range template.Needs() {
		keys := v.changedEntries(need)
		if len(keys) == 0 || !isReadOnlyAtStart(template, need, keys) {
			continue
		}

		found = append(found, Finding{
			Cause:  need.Object.String(),
			Object: new(template.Owner),
			Path:   need.Path,
			Message: fmt.Sprintf("The upgrade changes %s in %s. The pods of %s read that only as they start, "+
				"and they do not restart.", list(keys), need.Object, template.Owner),
		})
	}
	return found
}

// asksForReloads reports whether a workload is marked for a controller that restarts it when its configuration changes.
func asksForReloads(o *object.Object) bool {
	return slices.ContainsFunc(slices.Collect(maps.Keys(o.GetAnnotations())), func(name string) bool {
		return strings.Contains(name, "reloader.stakater.com/") || strings.HasPrefix(name, "wave.pusher.com/")
	})
}

// changedEntries lists the keys that a pod reads, and that this delivery has changed.
func (v View) changedEntries(need workload.Need) []string {
	if !v.Before.Has(need.Object) || !v.Now.Has(need.Object) {
		return nil
	}

	before := object.Entries(v.Before.Get(need.Object))
	now := object.Entries(v.Now.Get(need.Object))

	keys := need.Keys
	if len(keys) == 0 {
		keys = slices.AppendSeq(slices.Collect(maps.Keys(before)), maps.Keys(now))
	}

	keys = slices.Compact(slices.Sorted(slices.Values(keys)))
	return slices.DeleteFunc(keys, func(key string) bool { return before[key] == now[key] })
}

// isReadOnlyAtStart reports whether a container reads a changed key, and none sees the change. A kubelet updates the
// files of a whole volume.
func isReadOnlyAtStart(template *workload.Template, need workload.Need, changed []string) (isRead bool) {
	for _, container := range template.Containers() {
		hasEnded := container.Init && container.RestartPolicy == nil

		for _, mount := range container.VolumeMounts {
			switch {
			case mount.Name != need.Volume:
			case mount.SubPath == "" && !hasEnded:
				return false
			case mount.SubPath == "" || len(need.Keys) > 0 || slices.Contains(changed, mount.SubPath):
				isRead = true
			}
		}
	}
	return isRead || need.Container != ""
}
