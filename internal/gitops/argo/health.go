package argo

import (
	"fmt"
	"strings"

	"github.com/argoproj/argo-cd/gitops-engine/v3/pkg/health"
	"github.com/argoproj/argo-cd/v3/pkg/apis/application/v1alpha1"
	"github.com/argoproj/argo-cd/v3/util/lua"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/rehearse/rehearse/internal/model/object"
)

// HealthChecks are the health checks that the user's settings add to Argo CD's own.
type HealthChecks = lua.ResourceHealthOverrides

// IsApplication reports whether a kind is Argo CD's Application. Its health is never assumed: Argo CD reports it.
func IsApplication(kind schema.GroupKind) bool { return kind.String() == "Application.argoproj.io" }

// AwaitsChildren reports whether a parent Application waits for the health of its children.
func AwaitsChildren(checks HealthChecks) bool {
	example := &object.Object{}
	example.SetGroupVersionKind(v1alpha1.ApplicationSchemaGroupVersionKind)
	script, _, _ := lua.VM{ResourceOverrides: checks}.GetHealthScript(example)
	return script != ""
}

// Unhealthy says why Argo CD's health check holds a custom resource back, and is empty if it does not.
func Unhealthy(o *object.Object, checks HealthChecks) string {
	if IsApplication(o.GroupVersionKind().GroupKind()) {
		return ""
	}

	status, err := health.GetResourceHealth(o, checks)
	if err != nil {
		return err.Error()
	}
	if status == nil || status.Status == health.HealthStatusHealthy || status.Status == health.HealthStatusSuspended {
		return ""
	}

	return strings.TrimSuffix(fmt.Sprintf("%s: %s", status.Status, status.Message), ": ")
}
