package main

import (
	"fmt"
	"os"
	"os/exec"

	"github.com/rehearse/rehearse/internal/receipt"
)

// pushMeasures time the checks of two pushes to a pull request that changes podinfo. The first has an empty cache.
func (b *bench) pushMeasures() []measure {
	var repo *platform

	first := func() (_ float64, err error) {
		if repo, err = b.chartRepository(); err != nil {
			return 0, err
		}
		return repo.push(false)
	}
	second := func() (float64, error) { return repo.push(true) }

	return []measure{{"push first", first}, {"push second", second}}
}

// chartRepository holds podinfo, and is on a new branch.
func (b *bench) chartRepository() (*platform, error) {
	dir, err := os.MkdirTemp(b.dir, "pushed-")
	if err != nil {
		return nil, err
	}

	if out, err := exec.Command("tar", "-xzf", b.data.Chart("podinfo-6.14.1"), "-C", dir).CombinedOutput(); err != nil {
		return nil, fmt.Errorf("tar: %w: %s", err, out)
	}

	p := &platform{dir: dir, binary: b.binary}
	return p, p.git("init -q -b main", "add -A", "commit -qm base", "switch -qc change")
}

// push commits a change to the chart, and returns the seconds of its check. That must pass.
func (p *platform) push(reusesBase bool) (float64, error) {
	p.edits++
	added := fmt.Sprintf("{apiVersion: v1, kind: ConfigMap, metadata: {name: added}, data: {edit: '%d'}}\n", p.edits)
	if err := p.write("podinfo/templates/added.yaml", added); err != nil {
		return 0, err
	}
	if err := p.git("add -A", "commit -qm change"); err != nil {
		return 0, err
	}

	return p.timeCheck("reuses the base only at the second push", func(result *receipt.Check) bool {
		return len(result.Runs) == 1 && (result.Runs[0].Chart.Spec.ReusedBase != nil) == reusesBase
	})
}
