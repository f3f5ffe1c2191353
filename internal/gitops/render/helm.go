package render

import (
	"context"
	"crypto/hmac"
	"crypto/rand"
	"crypto/sha256"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strings"

	"github.com/argoproj/argo-cd/v3/pkg/apis/application/v1alpha1"

	"github.com/rehearse/rehearse/internal/gitops/argo"
	"github.com/rehearse/rehearse/internal/render/chart"
	"github.com/rehearse/rehearse/internal/sys/limit"
	"github.com/rehearse/rehearse/internal/sys/userfile"
)

// HelmMain is the helm command, for Argo CD's repo-server, which runs whatever its PATH calls helm.
// Under `serve` it is Helm's own; in a rehearsal it is confined.
func HelmMain(args []string) int {
	args, err := confine(args)
	if err != nil {
		fmt.Fprintln(os.Stderr, "Error:", err)
		return 1
	}

	if os.Getenv(argo.ConfinedVariable) != "" {
		ctx, _ := limit.Render(context.Background()) // it lasts as long as the process
		context.AfterFunc(ctx, func() {
			fmt.Fprintln(os.Stderr, "Error:", context.Cause(ctx))
			os.Exit(1)
		})
	}
	return chart.HelmMain(args)
}

// confine holds whatever the source's own .argocd-source.yaml has made of our settings.
func confine(args []string) ([]string, error) {
	templates := len(args) > 1 && args[0] == "template"
	if offline() && len(args) > 0 && args[0] != "template" && args[0] != "version" {
		return nil, fmt.Errorf("`helm %s` needs the network, and this run is offline", args[0])
	} else if !templates || os.Getenv(argo.ConfinedVariable) == "" {
		return args, nil
	}

	for i, arg := range args[1:] {
		if offline() && (args[i] == "--values" || args[i] == "--set-file") && strings.Contains(arg, "://") {
			return nil, fmt.Errorf("a file for %s is a URL, and this run is offline", args[i])
		}

		if match := hidden.FindStringSubmatch(arg); match != nil && (args[i] == "--set" || args[i] == "--set-string") {
			value, err := os.ReadFile(filepath.Join(os.TempDir(), match[2]))
			if err != nil {
				return nil, err
			}
			args[i+1] = match[1] + string(value)
		}
	}
	return args, nil
}

var (
	hidden       = regexp.MustCompile(`^(.*=)(rehearse-parameter-[0-9a-f]{64})$`)
	hidingKey    = []byte(rand.Text())
	argoVariable = regexp.MustCompile(`\$\{?(ARGOCD|KUBE)_`)
	bareCommas   = regexp.MustCompile(`\\?,`)
)

// HideParameters moves the values of a source's Helm parameters into private files, which HelmMain reads back.
// On Helm's command line every local user could read them. One that names a variable of Argo CD's stays.
func HideParameters(source *v1alpha1.ApplicationSource) error {
	for i := 0; source.Helm != nil && i < len(source.Helm.Parameters); i++ {
		value := source.Helm.Parameters[i].Value
		if argoVariable.MatchString(value) {
			continue
		}

		// Argo CD does this much to a value on its way.
		value = (v1alpha1.Env{}).Envsubst(value)
		if !strings.HasPrefix(value, "{") || !strings.HasSuffix(value, "}") {
			value = bareCommas.ReplaceAllLiteralString(value, `\,`)
		}

		sum := hmac.New(sha256.New, hidingKey)
		sum.Write([]byte(value))
		name := fmt.Sprintf("rehearse-parameter-%x", sum.Sum(nil))
		if err := userfile.WriteWhole(filepath.Join(os.TempDir(), name), []byte(value), 0o600); err != nil {
			return err
		}

		source.Helm.Parameters[i].Value = name
	}
	return nil
}
