package helmfile

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/rehearse/rehearse/internal/job/run"
	"github.com/rehearse/rehearse/internal/model/delivery"
	"github.com/rehearse/rehearse/internal/model/finding"
	"github.com/rehearse/rehearse/internal/receipt"
)

// defaultContext names the cluster of the releases that have no kubeContext.
const defaultContext = "current-context"

// id tells the releases of a helmfile apart.
type id struct{ context, namespace, name string }

// release is one that helmfile would install, as it goes through the steps.
type release struct {
	id
	// label is its name in the receipt. It is longer than the name only where two releases share that.
	label string
	spec  spec
	state *state

	needs []*release
	wave  int

	// found is what was found outside its record, such as why it is not played.
	found []finding.Finding
	// leftOut is true if it is not to be played.
	leftOut bool

	source receipt.ApplicationSource
	// localChart is the folder of its chart, if that is one of the user's.
	localChart string
	loaded     *run.Release
	// record is nil unless it was played to its end.
	record *delivery.Record
}

// releasesOf lists the releases that the helmfiles install, and apart those that are switched off.
func releasesOf(states []*state) (installed, off []*release) {
	for _, s := range states {
		for _, written := range s.Releases {
			r := &release{spec: written, state: s}
			r.id = id{
				context:   cmp.Or(s.KubeContext, written.Settings.KubeContext, s.Defaults.KubeContext, defaultContext),
				namespace: cmp.Or(s.Namespace, written.Namespace, "default"),
				name:      written.Name,
			}

			if r.isOff() {
				off = append(off, r)
			} else {
				installed = append(installed, r)
			}
		}
	}

	for _, r := range installed {
		r.label = r.labelAmong(installed)
	}
	return installed, off
}

func (r *release) isOff() bool {
	enabled, known := r.condition()
	return !flag(r.spec.Installed, nil, true) || (known && !enabled)
}

// condition looks up the release's condition, such as vault.enabled, in the environment's values.
func (r *release) condition() (enabled, known bool) {
	if r.spec.Condition == "" {
		return true, true
	}

	var value any
	if err := r.state.Values.Decode(&value); err != nil {
		return false, false
	}

	for key := range strings.SplitSeq(r.spec.Condition, ".") {
		fields, isMap := value.(map[string]any)
		if !isMap {
			return false, false
		}
		value = fields[key]
	}
	return value == true, true
}

// labelAmong returns the shortest of helmfile's ways to name the release that no other release shares.
func (r *release) labelAmong(all []*release) string {
	forms := func(of id) []string {
		return []string{of.name, of.namespace + "/" + of.name, of.context + "/" + of.namespace + "/" + of.name}
	}

	own := forms(r.id)
	for i, form := range own {
		sharesIt := func(other *release) bool { return other != r && forms(other.id)[i] == form }
		if !slices.ContainsFunc(all, sharesIt) {
			return form
		}
	}
	return fmt.Sprintf("%s#%d", own[len(own)-1], slices.Index(all, r)+1)
}

func (r *release) chart() string { return cmp.Or(r.state.Chart, r.spec.Chart, r.spec.Directory) }

func (r *release) createsNamespace() bool {
	return flag(r.spec.Settings.CreateNamespace, r.state.Defaults.CreateNamespace, true)
}

// waits reports whether Helm gets --wait, or a flag that implies it.
func (r *release) waits() bool {
	own := r.spec.Settings
	defaults := r.state.Defaults

	return flag(own.Wait, defaults.Wait, false) ||
		flag(own.Atomic, defaults.Atomic, false) ||
		flag(own.RollbackOnFailure, defaults.RollbackOnFailure, false) ||
		r.hasArgument("--wait", "--atomic", "--rollback-on-failure")
}

// hasArgument reports whether helmDefaults gives Helm one of the flags.
func (r *release) hasArgument(flags ...string) bool {
	arguments := slices.Concat(r.state.Defaults.Args, r.state.Defaults.SyncArgs)

	return slices.ContainsFunc(strings.Fields(strings.Join(arguments, " ")), func(argument string) bool {
		name, value, _ := strings.Cut(argument, "=")
		return slices.Contains(flags, name) && value != "false"
	})
}

// flag is a release's own setting, or else that of helmDefaults, or else helmfile's.
func flag(own, inDefaults *bool, otherwise bool) bool {
	return *cmp.Or(own, inDefaults, &otherwise)
}
