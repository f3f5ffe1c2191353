package rules_test

import (
	"cmp"
	"fmt"
	"strings"
	"testing"

	"github.com/rehearse/rehearse/internal/diagnose/rules"
	"github.com/rehearse/rehearse/internal/diagnose/ruletest"
	"github.com/rehearse/rehearse/internal/model/delivery"
	"github.com/rehearse/rehearse/internal/model/finding"
)

// documents joins YAML texts.
func documents(texts ...string) string { return strings.Join(texts, "\n---\n") }

func checked(record *delivery.Record) []finding.Finding { return rules.Check(record, rules.NoLab{}) }

// applied is what the rules find once kubectl has applied the objects, and the cluster holds them as they are written.
func applied(t *testing.T, objects ...string) []finding.Finding {
	t.Helper()
	return ruletest.Delivery{Render: documents(objects...)}.Check(t)
}

// app is a workload with the label app=<name>, and one container called main.
type app struct {
	// It is the Deployment web with one replica of the image nginx, unless these are given.
	kind, name, image string
	replicas          int
	// These are further fields, in YAML's flow style.
	annotations, spec, pod, container string
}

const appYAML = `
apiVersion: %[1]s
kind: %[2]s
metadata: {name: %[3]s, generation: 1, annotations: {%[4]s}}
spec: {%[5]s}
status: {%[6]s}
`

// ready is the workload once all its pods are ready, or have completed.
func (a app) ready() string {
	counts := `observedGeneration: 1, replicas: %[1]d, updatedReplicas: %[1]d, currentReplicas: %[1]d,
  readyReplicas: %[1]d, availableReplicas: %[1]d, conditions: [{type: Available, status: "True"}]`

	if a.kind == "Job" {
		return a.withStatus(`succeeded: 1, conditions: [{type: Complete, status: "True"}]`)
	}
	return a.withStatus(fmt.Sprintf(counts, cmp.Or(a.replicas, 1)))
}

// unready is the workload before any pod is ready. A quiet case stays unready too where the rule reads only such
// workloads, so that the rule does look at it.
func (a app) unready() string { return a.withStatus("observedGeneration: 1") }

func (a app) withStatus(status string) string {
	kind := cmp.Or(a.kind, "Deployment")
	name := cmp.Or(a.name, "web")

	container := fmt.Sprintf("name: main, image: %q, %s", cmp.Or(a.image, "nginx"), a.container)
	spec := fmt.Sprintf("template: {metadata: {labels: {app: %s}}, spec: {containers: [{%s}], %s}}",
		name, container, a.pod)

	version := "apps/v1"
	switch kind {
	case "Job":
		version = "batch/v1"
	case "CronJob":
		version = "batch/v1"
		spec = "jobTemplate: {spec: {" + spec + "}}"
	case "Deployment", "StatefulSet":
		spec += fmt.Sprintf(", replicas: %d", cmp.Or(a.replicas, 1))
	}
	return fmt.Sprintf(appYAML, version, kind, name, a.annotations, spec+", "+a.spec, status)
}

// podOfWeb takes further fields of its spec, and the fields of its status.
const podOfWeb = `
apiVersion: v1
kind: Pod
metadata: {name: web-0, ownerReferences: [{name: web, uid: web, controller: true}]}
spec: {schedulerName: default-scheduler, containers: [{name: main, image: nginx}], %s}
status: {%s}
`

// These are fields of a container.
const (
	readsSecret = "envFrom: [{secretRef: {name: login}}]"
	mountsData  = "volumeMounts: [{name: data, mountPath: /data}]"
)

// claimVolume is the field of a pod that goes with mountsData.
const claimVolume = "volumes: [{name: data, persistentVolumeClaim: {claimName: data}}]"

// named is an object of the core group that has nothing but a name.
func named(kind, name string) string {
	return fmt.Sprintf("{apiVersion: v1, kind: %s, metadata: {name: %s}}", kind, name)
}

// secretWith is the Secret login with one key.
func secretWith(key string) string {
	return fmt.Sprintf("{apiVersion: v1, kind: Secret, metadata: {name: login}, stringData: {%s: example}}", key)
}

// hookOf is an object of the core group that is a hook for some events.
func hookOf(events, kind, name string) string {
	const hook = "{apiVersion: v1, kind: %s, metadata: {name: %s, annotations: {helm.sh/hook: %q}}}"
	return fmt.Sprintf(hook, kind, name, events)
}

// claimOf is the claim data in a phase, with the fields of its spec.
func claimOf(phase, spec string) string {
	return fmt.Sprintf(`
apiVersion: v1
kind: PersistentVolumeClaim
metadata: {name: data}
spec: {%s}
status: {phase: %s}
`, spec, phase)
}

// serviceFor is the Service front, with the port 443, for the pods with the label app=<label>.
func serviceFor(label string) string {
	return fmt.Sprintf(`
apiVersion: v1
kind: Service
metadata: {name: front}
spec:
  selector: {app: %s}
  ports: [{port: 443, targetPort: 8443, protocol: TCP}]
`, label)
}

// nodeWith is a second node, with the fields of its spec.
func nodeWith(spec string) string {
	return fmt.Sprintf("{apiVersion: v1, kind: Node, metadata: {name: node-2}, spec: {%s}}", spec)
}

// mayCreate lets the pods that name no account create a resource of the core group.
func mayCreate(resource string) string {
	return fmt.Sprintf(`
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata: {name: creator}
rules: [{apiGroups: [""], resources: [%s], verbs: [create]}]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata: {name: creator}
roleRef: {kind: Role, name: creator}
subjects: [{kind: ServiceAccount, name: default}]
`, resource)
}

// widget is a custom resource. It takes the fields of its spec.
const widget = `
apiVersion: example.com/v1
kind: Widget
metadata: {name: gadget, namespace: shop}
spec: {%s}
`

const widgetCRD = `
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: widgets.example.com}
spec:
  group: example.com
  scope: Namespaced
  names: {kind: Widget, plural: widgets}
  versions: [{name: v1, served: true, storage: true}]
status:
  conditions: [{type: Established, status: "True"}]
`
