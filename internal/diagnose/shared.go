package diagnose

import (
	"fmt"
	"maps"
	"slices"

	"github.com/rehearse/rehearse/internal/diagnose/compare"
	"github.com/rehearse/rehearse/internal/model/delivery"
	"github.com/rehearse/rehearse/internal/model/finding"
	"github.com/rehearse/rehearse/internal/model/object"
)

// shared finds the objects that several members own.
func (t *troupe) shared() (found []finding.Finding) {
	for _, key := range slices.SortedFunc(maps.Keys(t.gifts), object.Key.Compare) {
		owners := slices.DeleteFunc(slices.Clone(t.gifts[key]), func(g gift) bool {
			return g.item.Object == nil || g.item.Key() != key || g.item.Role != delivery.Ordinary
		})
		if len(owners) < 2 {
			continue
		}

		var names []string
		differ := ""
		for _, g := range owners {
			if changes := compare.Diff(owners[0].item.Object, g.item.Object); len(changes) > 0 {
				differ = changes[0].Path.String()
			}
			names = append(names, g.by.Name)
		}

		f := finding.SharedObject.At(
			owners[0].by.Record,
			owners[0].item.Ref(),
			fmt.Sprintf("%s is owned by the Applications %s", key, list(names)),
		)
		f.Applications = names
		f.Cause = fmt.Sprint(names, differ != "", key.IsCRD())
		switch {
		case differ != "":
			f.Message += fmt.Sprintf(", which differ in %s. Each sync undoes the other's.", differ)
		case key.IsCRD():
			f.Severity = finding.Note
			f.Message = f.Message + ". They agree on it, until one of them is upgraded."
		default:
			f.Severity = finding.Watch
			f.Message = f.Message + ". Each marks it as its own, so one is always OutOfSync, and deleting either deletes it."
		}

		found = append(found, f)
	}

	return found
}
