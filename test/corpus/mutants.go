package main

import (
	"errors"
	"fmt"
	"hash/crc32"
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"

	"golang.org/x/sync/errgroup"

	"github.com/rehearse/rehearse/internal/diagnose/rules"
	"github.com/rehearse/rehearse/internal/model/finding"
	"github.com/rehearse/rehearse/internal/model/manifest"
	"github.com/rehearse/rehearse/internal/model/object"
	"github.com/rehearse/rehearse/internal/render/bundle"
	"github.com/rehearse/rehearse/test/mutate"
	"github.com/rehearse/rehearse/test/scenario"
)

// tally counts the mutants of each sort by what became of them.
type tally struct {
	sync.Mutex
	counts    map[mutate.Sort]map[string]int
	survivors []error
}

// runMutants breaks each chart that passes in up to n ways. It fails unless each mutant gives a finding that the
// unbroken chart does not.
func (o options) runMutants(n int) error {
	runs, err := listRuns(o.data)
	if err != nil {
		return err
	}

	all := &tally{counts: map[mutate.Sort]map[string]int{}}
	var charts errgroup.Group
	charts.SetLimit(2)
	for _, r := range runs {
		if r.group == defaults && o.only.MatchString(r.name) {
			charts.Go(func() error { return o.mutate(r, n, all) })
		}
	}

	err = charts.Wait()
	for _, sort := range mutate.Sorts {
		fmt.Printf("%s: %v\n", sort, all.counts[sort])
	}
	return errors.Join(append(all.survivors, err)...)
}

// maxRenderSize is the size of a render beyond which a chart's mutants would take most of the time.
const maxRenderSize = 1 << 20

func (o options) mutate(r run, n int, all *tally) error {
	dir, err := os.MkdirTemp("", "mutants-")
	if err != nil {
		return err
	}
	defer os.RemoveAll(dir)

	objects, err := o.render(r, filepath.Join(dir, "render"))
	if err != nil || len(fmt.Sprint(objects)) > maxRenderSize {
		return err
	}

	rehearse := func(name string, m *mutate.Mutant, legs string) (scenario.Outcome, error) {
		chart := filepath.Join(dir, name)
		if err := mutate.Write(chart, objects, m); err != nil {
			return scenario.Outcome{}, err
		}

		namespaceFlag := r.args[1]
		namespace := r.args[2]
		return scenario.Run(o.binary, false, chart, namespaceFlag, namespace, "--legs", legs, "--phases", "install")
	}

	baseline, err := rehearse("sound", nil, "helm,apply")
	if err != nil || baseline.Spec == nil || baseline.Spec.Result != finding.Pass {
		result, problem := judge(baseline)
		fmt.Printf("%-40s does not pass as it is: %s %s %s\n", r.name, result, rulesOf(baseline), problem)
		if problem != "" {
			return fmt.Errorf("%s: %s", r.name, problem)
		}
		return err
	}

	random := rand.New(rand.NewPCG(1, uint64(crc32.ChecksumIEEE([]byte(r.name)))))
	for i, m := range mutate.Sample(mutate.All(objects, random), n, random) {
		outcome, err := rehearse(fmt.Sprint(i), &m, m.Legs(i+len(r.name)))
		if err != nil {
			return err
		}
		all.count(r.name, m, baseline, outcome)
	}

	return nil
}

func (o options) render(r run, dir string) (objects []*object.Object, _ error) {
	command := exec.Command(o.binary, append([]string{"render", "--out", dir}, r.args...)...)
	if out, err := command.CombinedOutput(); err != nil {
		return nil, fmt.Errorf("%s: %w\n%s", r.name, err, out)
	}

	rendered, err := bundle.ReadIntact(dir)
	if err != nil {
		return nil, err
	}

	for _, m := range manifest.PlaceOffline(rendered.Whole(), rendered.Namespace) {
		objects = append(objects, m.Object)
	}
	return objects, nil
}

// count records what became of one mutant. A mutant that passes has survived, unless it brought a new note.
func (t *tally) count(chart string, m mutate.Mutant, baseline, outcome scenario.Outcome) {
	t.Lock()
	defer t.Unlock()

	result, problem := judge(outcome)
	fired := rulesOf(outcome)
	if result == string(finding.Pass) {
		result = "SURVIVED"
		for _, f := range outcome.Spec.Findings {
			isRoutine := f.Rule == rules.SecretsStaged.ID || strings.HasPrefix(string(f.Rule), "hook-")
			inBaseline := strings.Contains(string(baseline.Stdout), string(f.Rule))
			if !isRoutine && !inBaseline {
				result = "note"
				fired = append(fired, string(f.Rule))
			}
		}
	}

	if result == "SURVIVED" || problem != "" || outcome.Spec == nil {
		t.survivors = append(t.survivors, fmt.Errorf("%s: %s %s: %s %s", chart, m.Sort, m.What, result, problem))
	}
	if t.counts[m.Sort] == nil {
		t.counts[m.Sort] = map[string]int{}
	}

	t.counts[m.Sort][result]++
	fmt.Printf("%-40s %-10s %-8s %s: %s\n", chart, m.Sort, result, m.What, strings.Join(fired, " "))
}
