package stock

import (
	"fmt"
	"os/exec"
	"path/filepath"
	"strings"
)

// PodinfoChart is the chart of the release of podinfo whose programs are in the node image. root is our repository's.
func PodinfoChart(root string) (string, error) {
	const module = "github.com/stefanprodan/podinfo"

	list := exec.Command("go", "list", "-C", filepath.Join(root, "tools/node"), "-m", "-f", "{{.Dir}}", module)
	dir, err := list.Output()
	if err != nil {
		return "", fmt.Errorf("finding the module %s: %w", module, err)
	}
	return filepath.Join(strings.TrimSpace(string(dir)), "charts/podinfo"), nil
}
