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

// runMutants breaks each chart that passes in up to n ways, and fails unless each gives a finding that the chart has
// not.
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

// largest is the size of a render beyond which a chart's mutants would take most of the time.
const largest = 1 << 20

func (o options) mutate(r run, n int, all *tally) error {
	dir, err := os.MkdirTemp("", "mutants-")
	if err != nil {
		return err
	}
	defer os.RemoveAll(dir)
	objects, err := o.render(r, filepath.Join(dir, "render"))
	if err != nil || len(fmt.Sprint(objects)) > largest {
		return err
	}

	play := func(name string, m *mutate.Mutant, legs string) (scenario.Outcome, error) {
		if err := mutate.Write(filepath.Join(dir, name), objects, m); err != nil {
			return scenario.Outcome{}, err
		}
		return scenario.Run(
			o.binary,
			false,
			filepath.Join(dir, name),
			r.args[1],
			r.args[2],
			"--legs",
			legs,
			"--phases",
			"install",
		)
	}

	sound, err := play("sound", nil, "helm,apply")
	if err != nil || sound.Spec == nil || sound.Spec.Result != finding.Pass {
		result, problem := judge(sound)
		fmt.Printf("%-40s does not pass as it is: %s %s %s\n", r.name, result, rulesOf(sound), problem)
		if problem != "" {
			return fmt.Errorf("%s: %s", r.name, problem)
		}
		return err
	}

	random := rand.New(rand.NewPCG(1, uint64(crc32.ChecksumIEEE([]byte(r.name)))))
	for i, m := range mutate.Sample(mutate.All(objects, random), n, random) {
		outcome, err := play(fmt.Sprint(i), &m, m.Legs(i+len(r.name)))
		if err != nil {
			return err
		}
		all.count(r.name, m, sound, outcome)
	}

	return nil
}

func (o options) render(r run, dir string) (objects []*object.Object, _ error) {
	if out, err := exec.Command(o.binary, append([]string{"render", "--out", dir}, r.args...)...).
		CombinedOutput(); err != nil {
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

func (t *tally) count(chart string, m mutate.Mutant, sound, outcome scenario.Outcome) {
	t.Lock()
	defer t.Unlock()
	result, problem := judge(outcome)
	fired := rulesOf(outcome)
	if result == string(finding.Pass) {
		result = "SURVIVED"
		for _, f := range outcome.Spec.Findings {
			if f.Rule != rules.SecretsStaged.ID && !strings.HasPrefix(string(f.Rule), "hook-") &&
				!strings.Contains(string(sound.Stdout), string(f.Rule)) {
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
