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

// LinkTools makes a folder that holds a link to this binary under each of the names.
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
		fmt.Println(buildinfo.Kustomize()) // Kustomize's own answer needs a linker flag
		return 0
	}

	// An offline run does not pass on the user's environment.
	var user map[string]string
	if err := json.Unmarshal([]byte(os.Getenv(argo.UserVariable)), &user); err != nil {
		refuse := func(context.Context, string, string) (net.Conn, error) {
			return nil, errors.New("this run is offline")
		}
		http.DefaultTransport = &http.Transport{DialContext: refuse}
	}

	for name, value := range user {
		if name == "PATH" {
			value = os.Getenv(name) + string(os.PathListSeparator) + value
		}
		_ = os.Setenv(name, value) // the variable came from an environment, so it is valid
	}

	command := kustomizecmd.NewDefaultCommand()
	command.SetArgs(args)
	if err := command.Execute(); err != nil {
		return 1
	}
	return 0
}
