package argocd

import (
	"github.com/argoproj/argo-cd/gitops-engine/v3/pkg/health"
	"github.com/argoproj/argo-cd/v3/util/lua"

	"github.com/rehearse/rehearse/internal/object"
)

// AwaitsStatus reports whether Argo CD's own health check holds a custom resource back until an operator reports on it.
func AwaitsStatus(o *object.Object) bool {
	status, err := health.GetResourceHealth(o, lua.ResourceHealthOverrides{})
	return err != nil || (status != nil && status.Status != health.HealthStatusHealthy && status.Status != health.HealthStatusSuspended)
}
