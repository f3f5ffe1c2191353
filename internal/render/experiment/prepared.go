package experiment

import (
	"strings"

	chartutil "helm.sh/helm/v4/pkg/chart/common/util"
	helmchart "helm.sh/helm/v4/pkg/chart/v2"
	v2util "helm.sh/helm/v4/pkg/chart/v2/util"

	"github.com/rehearse/rehearse/internal/model/manifest"
	"github.com/rehearse/rehearse/internal/model/object"
	"github.com/rehearse/rehearse/internal/render/chart"
	"github.com/rehearse/rehearse/internal/render/reads"
)

// prepared is a release as Helm has it before it renders. It is empty if Helm does not get that far.
type prepared struct {
	// enabled has only the dependencies that are on, under their aliases. values are the merged ones.
	enabled *helmchart.Chart
	values  chart.Values
	index   *reads.Index
	// aliases holds an alias of each of the top chart's dependencies that has one.
	aliases map[string]string
}

func prepare(release *chart.Release) *prepared {
	declared, err := release.Chart.Helm()
	if err != nil {
		return &prepared{}
	}

	enabled, _ := release.Chart.Helm() // it has just loaded
	given := chart.CopyValues(release.Values)
	if err := v2util.ProcessDependencies(enabled, given); err != nil {
		return &prepared{}
	}

	values, err := chartutil.CoalesceValues(enabled, given)
	if err != nil {
		return &prepared{}
	}

	aliases := map[string]string{}
	for _, dependency := range declared.Metadata.Dependencies {
		aliases[dependency.Name] = dependency.Alias
	}
	return &prepared{enabled: enabled, values: values, index: reads.Of(declared, enabled, values), aliases: aliases}
}

// Origin says what a name has to do with the release.
func (l *Lab) Origin(_ object.Key, name string) manifest.NameOrigin {
	origin := manifest.NameOrigin{AfterRelease: strings.HasPrefix(name+"-", l.release.Name+"-")}

	separates := func(r rune) bool { return strings.ContainsRune(" \t\n\"'/:@,;=", r) }
	eachLeaf(l.release.Values, func(_ object.Path, value any) {
		text, _ := value.(string)
		for word := range strings.FieldsFuncSeq(text, separates) {
			origin.Given = origin.Given || strings.HasPrefix(word+".", name+".")
		}
	})

	if index := l.prepared().index; index != nil {
		for _, off := range index.Off {
			if dependency := off[len(off)-1]; strings.Contains("-"+name+"-", "-"+dependency+"-") {
				origin.OffDependency = dependency
			}
		}
	}
	return origin
}
