// Command bench measures rehearse beside its two baselines in one run, and prints the medians as a table.
package main

import (
	"cmp"
	"errors"
	"flag"
	"fmt"
	"os"
	"regexp"
	"runtime"
	"slices"

	"github.com/rehearse/rehearse/internal/model/finding"
	"github.com/rehearse/rehearse/test/scenario"
)

type bench struct {
	binary string
	data   scenario.Data
	stock  programs
	dir    string
	stops  []func() error
}

// measure is one figure. Each round takes every measure once, so that a slow minute hits them all alike.
type measure struct {
	name string
	take func() (float64, error)
}

// takenOnce matches the measures that only the first round takes: each takes minutes.
var takenOnce = regexp.MustCompile(`^kind`)

func main() {
	b := &bench{}
	flag.StringVar(&b.binary, "binary", "bin/rehearse", "the binary to measure")
	flag.StringVar(&b.stock.bin, "stock", "bin/stock/bin", "the folder with etcd, kube-*, kubectl, helm and kwok")
	flag.StringVar(&b.stock.stages, "kwok-module", "", "the folder of kwok's module, for its stages")
	data := flag.String("data", "../shared", "the folder that holds corpus/ and scenarios/")
	rounds := flag.Int("rounds", 3, "how often to take each measure")
	only := flag.String("only", "", "take only the measures that match this regular expression")
	flag.Parse()
	b.data = scenario.Data(*data)
	if err := b.run(*rounds, regexp.MustCompile(*only)); err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
}

func (b *bench) run(rounds int, only *regexp.Regexp) (err error) {
	if err := b.data.Check(); err != nil {
		return err
	}
	if b.dir, err = os.MkdirTemp("", "bench-"); err != nil {
		return err
	}
	defer os.RemoveAll(b.dir)
	defer func() {
		for _, stop := range b.stops {
			err = errors.Join(err, stop())
		}
	}()

	measures, err := b.measures()
	if err != nil {
		return err
	}

	samples := map[string][]float64{}
	for round := range rounds {
		for _, m := range measures {
			if !only.MatchString(m.name) || (round > 0 && takenOnce.MatchString(m.name)) {
				continue
			}
			value, err := m.take()
			if err != nil {
				return fmt.Errorf("%s: %w", m.name, err)
			}
			fmt.Fprintf(os.Stderr, "round %d: %-24s %8.2f\n", round+1, m.name, value)
			samples[m.name] = append(samples[m.name], value)
		}
	}

	fmt.Printf("Medians of %d rounds on %d cores.\n\n", rounds, runtime.NumCPU())
	printTable(func(name string) float64 { return median(samples[name]) })
	return nil
}

func (b *bench) measures() ([]measure, error) {
	small, err := generate(b.dir, 200)
	if err != nil {
		return nil, err
	}

	large, err := generate(b.dir, 2000)
	if err != nil {
		return nil, err
	}

	renders, err := b.renders()
	if err != nil {
		return nil, err
	}

	containers, err := b.containerMeasures()
	if err != nil {
		return nil, err
	}

	ten, noTen := generatePlatform(b.dir, 10)
	hundred, noHundred := generatePlatform(b.dir, 100)
	if err := errors.Join(noTen, noHundred); err != nil {
		return nil, err
	}

	podinfo := []string{b.data.Chart("podinfo-6.14.1")}
	consul := b.data.Consul("kind-three-node", b.data.ConsulSecrets())
	stuck := []string{"--legs", "apply", "--phases", "install", "--set", "typo=x"}
	twoLegs := []string{"--legs", "helm,apply", "--phases", "install"}
	return slices.Concat([]measure{{"B", b.stock.boot}},
		b.cold("podinfo", finding.Pass, true, podinfo...),
		b.cold("podinfo flux", finding.Pass, true, slices.Concat(podinfo, []string{"--legs", "all"})...),
		[]measure{b.withCRDs("podinfo crds", podinfo[0])},
		b.cold("istiod", finding.ResultBlocked, false, b.data.Chart("istiod-1.30.0")),
		b.cold("consul", finding.ResultWatch, false, append(slices.Clone(consul), "--legs", "helm,apply,oci")...),
		b.cold("podinfo two legs", finding.Pass, false, slices.Concat(podinfo, twoLegs)...),
		[]measure{
			{"podinfo peer", func() (float64, error) { return b.stock.peer(release{"podinfo", "default", podinfo}) }},
		},
		b.cold("consul two legs", finding.ResultWatch, false, slices.Concat(consul, twoLegs)...),
		[]measure{
			{"consul peer", func() (float64, error) {
				return b.stock.peer(release{"consul", "consul", []string{consul[0], consul[3], consul[4]}})
			}},
			{"further chart", func() (float64, error) { return b.watch(false) }},
			{"save", func() (float64, error) { return b.watch(true) }},
		},
		b.coldCommand("walk aicr", finding.ResultBlocked, false, "walk", b.data.AICR("applications", "facts.yaml")...),
		b.coldCommand("walk 10", finding.Pass, false, "walk", ten...),
		b.coldCommand("walk 100", finding.Pass, false, "walk", hundred...),
		[]measure{{"ship", b.ship}},
		renders,
		b.monorepoMeasures(),
		b.checkMeasures(),
		b.pushMeasures(),
		containers,
		b.cold("200", finding.Pass, true, small),
		b.cold("2000", finding.Pass, true, large),
		b.cold("200 stuck", finding.ResultBlocked, false, append([]string{small}, stuck...)...),
		b.cold("2000 stuck", finding.ResultBlocked, false, append([]string{large}, stuck...)...),
		b.cold("stack", finding.ResultBlocked, true, b.data.Chart("kube-prometheus-stack-88.5.3")),
	), nil
}

// cold measures one run's seconds and, if asked, its peak memory in GB. A run with another verdict is an error.
func (b *bench) cold(name string, want finding.Result, memory bool, args ...string) []measure {
	return b.coldCommand(name, want, memory, "chart", args...)
}

func (b *bench) coldCommand(name string, want finding.Result, memory bool, command string, args ...string) []measure {
	var last scenario.Outcome
	measures := []measure{{name, func() (_ float64, err error) {
		last, err = scenario.RunCommand(b.binary, memory, command, args...)
		if err == nil && (last.Spec == nil || last.Spec.Result != want) {
			err = fmt.Errorf("the verdict is not %s:\n%s%s", want, last.Stderr, last.Stdout)
		}
		return last.Took.Seconds(), err
	}}}

	if memory {
		measures = append(measures,
			measure{name + " memory", func() (float64, error) { return float64(last.PeakPSS) / 1e9, nil }})
	}
	if want != finding.Pass {
		first := func() (float64, error) { return cmp.Or(last.FirstFinding, last.Took).Seconds(), nil }
		measures = append(measures, measure{name + " first finding", first})
	}
	return measures
}

func median(values []float64) float64 {
	if len(values) == 0 {
		return 0
	}
	sorted := slices.Sorted(slices.Values(values))
	return (sorted[(len(sorted)-1)/2] + sorted[len(sorted)/2]) / 2
}
