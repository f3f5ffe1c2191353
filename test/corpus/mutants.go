package main

import (
	"errors"
	"fmt"
	"hash/crc32"
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync"

	"golang.org/x/sync/errgroup"
	"helm.sh/helm/v4/pkg/chart/v2/loader"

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

// runMutants breaks each chart that passes in up to n ways. It fails if a mutant passes too.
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

	// Names in a render start with the release's.
	release, _, _ := strings.Cut(r.name, " ")
	inNamespace := []string{r.args[1], r.args[2], "--release", release}

	sound := filepath.Join(dir, "sound")
	if err := mutate.Write(sound, objects, nil); err != nil {
		return err
	}

	baseline, err := scenario.Run(
		o.binary,
		false,
		append(inNamespace, sound, "--legs", "helm,apply", "--phases", "install")...)
	if err != nil || baseline.Spec == nil || baseline.Spec.Result != finding.Pass {
		result, problem := judge(baseline)
		fmt.Printf("%-40s does not pass as it is: %s %s %s\n", r.name, result, rulesOf(baseline), problem)
		if problem != "" {
			return fmt.Errorf("%s: %s", r.name, problem)
		}
		return err
	}

	random := rand.New(rand.NewPCG(1, uint64(crc32.ChecksumIEEE([]byte(r.name)))))
	misspelt, err := o.misspellings(r, dir, random)
	if err != nil {
		return err
	}

	for i, m := range mutate.Sample(append(mutate.All(objects, random), misspelt...), n, random) {
		turn := i + len(r.name)

		args := slices.Concat(r.args, m.Flags, []string{"--legs", m.Legs(turn), "--phases", "install"})
		if m.Sort != mutate.Value {
			if args, err = m.Args(filepath.Join(dir, fmt.Sprint(i)), objects, turn); err != nil {
				return err
			}
			args = append(args, inNamespace...)
		}

		outcome, err := scenario.Run(o.binary, false, args...)
		if err != nil {
			return err
		}
		all.count(r.name, m, outcome)
	}
	return nil
}

// misspellings lists a few misspelt values that a chart takes, and that leave no trace in its render. One that does is
// not ignored, and is for the API server or the program to judge.
func (o options) misspellings(r run, dir string, random *rand.Rand) (kept []mutate.Mutant, _ error) {
	const most = 3

	loaded, err := loader.Load(r.args[0])
	if err != nil {
		return nil, err
	}

	for i, m := range mutate.Sample(mutate.Misspellings(loaded.Values), 2*most, random) {
		given := run{name: r.name, args: slices.Concat(r.args, m.Flags)}
		objects, err := o.render(given, filepath.Join(dir, fmt.Sprint("misspelt-", i)))

		key := m.What[strings.LastIndex(m.What, ".")+1:]
		leavesTrace := func(o *object.Object) bool { return strings.Contains(fmt.Sprint(o.Object), key) }
		if err == nil && !slices.ContainsFunc(objects, leavesTrace) {
			kept = append(kept, m)
		}
		if len(kept) == most {
			break
		}
	}
	return kept, nil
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

// count records what became of one mutant. One that passes has survived, whatever notes it has.
func (t *tally) count(chart string, m mutate.Mutant, outcome scenario.Outcome) {
	t.Lock()
	defer t.Unlock()

	result, problem := judge(outcome)
	fired := rulesOf(outcome)

	// The chart itself may have findings that its render does not.
	namesValue := func(f finding.Finding) bool {
		return f.IsSerious() && rules.UnusedValue.Made(f) && f.Source.Value == m.What
	}
	missesValue := m.Sort == mutate.Value && outcome.Spec != nil &&
		!slices.ContainsFunc(outcome.Spec.Findings, namesValue)
	if result == string(finding.Pass) || missesValue {
		result = "SURVIVED"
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
