package render

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net"
	"net/http"
	"os"
	"path/filepath"

	kustomizecmd "sigs.k8s.io/kustomize/kustomize/v5/commands"

	"github.com/rehearse/rehearse/internal/gitops/argo"
	"github.com/rehearse/rehearse/internal/sys/buildinfo"
)

// ProvideTools puts this binary on a child's PATH under the names by which it acts as Helm and as Kustomize,
// and the user's git beside them unless the run is offline.
func ProvideTools() error {
	err := LinkTools("bin", "helm", "kustomize")
	if program := os.Getenv(argo.GitVariable); program != "" {
		err = errors.Join(err, os.Symlink(program, filepath.Join("bin", "git")))
	}
	return err
}

// LinkTools makes a folder in which this binary has the names.
func LinkTools(dir string, names ...string) error {
	self, err := os.Executable()
	if err != nil {
		return err
	}
	err = os.Mkdir(dir, 0o700)
	for _, name := range names {
		err = errors.Join(err, os.Symlink(self, filepath.Join(dir, name)))
	}
	return err
}

func offline() bool { return os.Getenv(argo.UserVariable) == "" }

// KustomizeMain is the kustomize command. It fetches remote bases as the user.
func KustomizeMain(args []string) int {
	if len(args) > 0 && args[0] == "version" {
		fmt.Println(buildinfo.Kustomize()) // its own answer needs a linker flag
		return 0
	}

	var user map[string]string
	if json.Unmarshal([]byte(os.Getenv(argo.UserVariable)), &user) != nil {
		http.DefaultTransport = &http.Transport{DialContext: func(context.Context, string, string) (net.Conn, error) {
			return nil, errors.New("this run is offline")
		}}
	}

	for name, value := range user {
		if name == "PATH" {
			value = os.Getenv(name) + string(os.PathListSeparator) + value
		}
		_ = os.Setenv(name, value) // it came from an environment
	}

	command := kustomizecmd.NewDefaultCommand()
	command.SetArgs(args)
	if command.Execute() != nil {
		return 1
	}
	return 0
}
