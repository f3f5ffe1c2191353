package argocd

import (
	"context"
	"encoding/json"
	"fmt"
	"strings"
	"sync"

	"github.com/argoproj/argo-cd/v3/common"
	"github.com/argoproj/argo-cd/v3/util/lua"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"

	"github.com/rehearse/rehearse/internal/diagnose/assume"
	"github.com/rehearse/rehearse/internal/embedded/controlplane"
	"github.com/rehearse/rehearse/internal/gitops/argo"
	"github.com/rehearse/rehearse/internal/model/object"
	"github.com/rehearse/rehearse/internal/sys/child"
)

// assumedCheck is Lua that runs before a kind's own health check. It reports a marked object as healthy, because no
// operator runs that would write the object's status.
const assumedCheck = `if obj.metadata.annotations ~= nil and obj.metadata.annotations[%q] ~= nil then
  return {status = "Healthy", message = "assumed: no container ran"}
end
`

type assumedKinds struct {
	sync.Mutex
	done map[schema.GroupKind]bool
}

// assume makes Argo CD take a marked object of these kinds as healthy. Unmarked objects get the usual check.
func (s *server) assume(ctx context.Context, kinds []schema.GroupKind) (child.None, error) {
	s.assumed.Lock()
	defer s.assumed.Unlock()

	if s.assumed.done == nil {
		s.assumed.done = map[schema.GroupKind]bool{}
	}

	current, err := s.settings.GetResourceOverrides()
	if err != nil {
		return child.None{}, err
	}

	data := map[string]string{}
	last := ""
	for _, kind := range kinds {
		example := &object.Object{}
		example.SetGroupVersionKind(kind.WithVersion("v1"))
		script, _, err := lua.VM{ResourceOverrides: current}.GetHealthScript(example)
		hasCheck := err == nil && script != ""
		if !hasCheck || s.assumed.done[kind] || argo.IsApplication(kind) {
			continue
		}

		s.assumed.done[kind] = true
		last = kind.Group + "/" + kind.Kind

		suffix := kind.Group + "_" + kind.Kind
		data["resource.customizations.health."+suffix] = fmt.Sprintf(assumedCheck, assume.HealthyMark) + script
		data["resource.customizations.useOpenLibs."+suffix] = "true"
	}

	if last == "" {
		return child.None{}, nil
	}

	s.compared.Clear()

	patch, err := json.Marshal(map[string]map[string]string{"data": data})
	if err != nil {
		return child.None{}, err
	}

	configMaps := s.core.CoreV1().ConfigMaps(argo.Namespace)
	_, err = configMaps.Patch(ctx, common.ArgoCDConfigMapName, types.MergePatchType, patch, metav1.PatchOptions{})
	if err != nil {
		return child.None{}, err
	}

	// One patch holds all the checks, so Argo CD has them all once it has the last.
	return child.None{}, controlplane.Until(ctx, func() bool {
		overrides, err := s.settings.GetResourceOverrides()
		return err == nil && strings.Contains(overrides[last].HealthLua, assume.HealthyMark)
	})
}
