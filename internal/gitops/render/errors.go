package render

import (
	"errors"
	"regexp"
	"strings"
)

// rewordings take the values and the long command lines out of the error of a render. Each names what it matches.
var rewordings = []struct {
	pattern *regexp.Regexp
	with    string
}{
	// The command line that Argo CD quotes, with the values in it.
	{regexp.MustCompile("(?s)`helm template .*?--include-crds[^`]*`|`helm template [^`]*`"), "`helm template`"},
	// Kustomize quotes all of a Secret's values.
	{regexp.MustCompile(`(?s)literal sources \[.*`), "a generator's literal is not KEY=VALUE"},
	// With helmCharts, both command lines list every API version of the cluster.
	{regexp.MustCompile("(`kustomize build \\S+) [^`]*`"), "$1`"},
	{regexp.MustCompile(`(?s):? ?unable to run: 'helm .*?\(is 'helm' installed\?\): exit status \d+`), ""},
	{regexp.MustCompile(`\s*Use --debug flag to render out invalid YAML\s*`), ""},
	{regexp.MustCompile(`(Error: )+`), "Error: "},

	{
		regexp.MustCompile("(?s)(`kustomize build \\S+`).*must specify --enable-helm.*"),
		"$1 failed: helmCharts need `kustomize.buildOptions: --enable-helm` in argocd-cm. " +
			"If your Argo CD has that, give its settings with --argocd-cm",
	},
	{
		regexp.MustCompile("(?s)(`kustomize build \\S+`).*external plugins disabled.*"),
		"$1 failed: it runs a Kustomize plugin. That takes both --allow-exec, " +
			"and --enable-alpha-plugins among the kustomize.buildOptions of argocd-cm",
	},
}

// reworded is the error of a render without the values, the command lines and the copy's location.
func reworded(err error, root string) error {
	message := strings.NewReplacer(root+"/", "", root, ".").Replace(err.Error())
	for _, r := range rewordings {
		message = r.pattern.ReplaceAllString(message, r.with)
	}
	return errors.New(message)
}
