package report

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/rehearse/rehearse/internal/model/finding"
	"github.com/rehearse/rehearse/internal/model/object"
	"github.com/rehearse/rehearse/internal/receipt"
)

// Cause is a finding that counts, as the first run that has it words it.
type Cause struct {
	finding.Finding
	// AlsoIn names the later runs of the same chart that have it too.
	AlsoIn []string
}

// Causes has, for each run, the causes that no earlier run has.
func Causes(runs []receipt.Run) [][]*Cause {
	byRun := make([][]*Cause, len(runs))
	seen := map[string]*Cause{}

	for i, r := range runs {
		// Two findings of one run are two causes, however alike.
		own := map[string]*Cause{}

		for _, f := range Deciding(r.Findings()) {
			id := identityOf(r, f)
			if earlier := seen[id]; earlier != nil && !slices.Contains(earlier.AlsoIn, r.Name) {
				earlier.AlsoIn = append(earlier.AlsoIn, r.Name)
				continue
			}

			own[id] = &Cause{Finding: f}
			byRun[i] = append(byRun[i], own[id])
		}

		for id, cause := range own {
			seen[id] = cmp.Or(seen[id], cause)
		}
	}
	return byRun
}

// identityOf leaves out the further objects that a cause hits, which depend on the values.
func identityOf(r receipt.Run, f finding.Finding) string {
	subject := r.Name
	if r.Chart != nil {
		subject = r.Chart.Spec.Inputs.Chart.Name + " " + r.Path
	}

	message, _, _ := strings.Cut(f.Message, " The same goes for ")
	return fmt.Sprint(subject, f.Rule, f.Severity, *cmp.Or(f.Object, &object.Ref{}), Place(f.Source), message)
}
