package main

import (
	"cmp"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/Masterminds/semver/v3"

	"github.com/rehearse/rehearse/test/scenario"
)

const (
	defaults = "default values"
	ciValues = "ci values"
	upgrades = "upgrades"
)

type run struct {
	group, name string
	args        []string
}

// namespaces holds the charts whose instructions name a namespace other than their own name.
var namespaces = map[string]string{"base": "istio-system", "istiod": "istio-system"}

// listRuns reads corpus/index.tsv: each chart with its default values, the newest version of each with
// every file in its ci folder, and an upgrade wherever there are two versions.
func listRuns(data scenario.Data) ([]run, error) {
	index, err := os.ReadFile(data.Path("corpus", "index.tsv"))
	if err != nil {
		return nil, err
	}

	var names []string
	versions := map[string][]string{}
	for _, line := range strings.Split(strings.TrimSpace(string(index)), "\n")[1:] {
		columns := strings.Split(line, "\t")
		name := columns[0]
		version := columns[1]
		if versions[name] == nil {
			names = append(names, name)
		}
		versions[name] = append(versions[name], version)
	}

	var plain, ci, upgrade []run
	for _, name := range names {
		all := versions[name]
		slices.SortFunc(all, func(a, b string) int { return semver.MustParse(a).Compare(semver.MustParse(b)) })
		args := func(version string, more ...string) []string {
			base := []string{data.Chart(name + "-" + version), "-n", cmp.Or(namespaces[name], name)}
			if values := data.Path("corpus", "values", name+".yaml"); exists(values) {
				base = append(base, "-f", values)
			}
			return append(base, more...)
		}

		newest := all[len(all)-1]
		for _, version := range all {
			plain = append(plain, run{defaults, name + " " + version, args(version)})
		}

		if len(all) > 1 {
			oldest := all[0]
			upgradeArgs := args(newest, "--from", data.Chart(name+"-"+oldest), "--phases", "upgrade")
			upgrade = append(upgrade, run{upgrades, name + " from " + oldest, upgradeArgs})
		}

		files, _ := filepath.Glob(data.Path("corpus", "ci", name, "*.yaml"))
		for _, file := range files {
			ci = append(ci, run{ciValues, name + " ci/" + filepath.Base(file), args(newest, "-f", file)})
		}
	}

	return slices.Concat(plain, upgrade, ci), nil
}

func exists(path string) bool {
	_, err := os.Stat(path)
	return err == nil
}
