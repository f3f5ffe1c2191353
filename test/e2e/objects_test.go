package e2e

import (
	"fmt"
	"strings"
)

// The builders write flow-style YAML, so that a test adds fields as a plain string.

func fields(all []string) string { return strings.Join(all, ", ") }

// pod is a pod template with one container. Fields that start with "container." go into the container.
func pod(name string, extra ...string) string {
	spec := []string{}
	container := []string{"name: main", "image: example.invalid/" + name + ":1"}
	for _, field := range extra {
		if inner, is := strings.CutPrefix(field, "container."); is {
			container = append(container, inner)
		} else {
			spec = append(spec, field)
		}
	}

	spec = append(spec, "containers: [{ "+fields(container)+" }]")
	return fmt.Sprintf("{metadata: {labels: {app: %s} }, spec: { %s } }", name, fields(spec))
}

// document is one object. metadata is its name, which more fields may follow: "web" or "web, labels: {a: b}".
func document(apiVersion, kind, metadata string, body ...string) string {
	header := fmt.Sprintf("apiVersion: %s\nkind: %s\nmetadata: {name: %s }\n", apiVersion, kind, metadata)
	return header + strings.Join(body, "\n")
}

func nameIn(metadata string) string { return strings.Split(metadata, ",")[0] }

// workload is an apps/v1 object. Here and in the builders below, a spec string is empty or ends with a comma.
func workload(kind, metadata, spec string, podFields ...string) string {
	name := nameIn(metadata)
	template := pod(name, podFields...)
	return document("apps/v1", kind, metadata,
		fmt.Sprintf("spec: { %s selector: {matchLabels: {app: %s} }, template: %s }", spec, name, template))
}

func deployment(metadata string, podFields ...string) string {
	return workload("Deployment", metadata, "", podFields...)
}

func job(metadata, spec string, podFields ...string) string {
	template := pod(nameIn(metadata), append(podFields, "restartPolicy: Never")...)
	return document("batch/v1", "Job", metadata, fmt.Sprintf("spec: { %s template: %s }", spec, template))
}

func service(name, app string, spec ...string) string {
	return document("v1", "Service", name,
		fmt.Sprintf("spec: {selector: {app: %s}, ports: [{port: 443}], %s}", app, fields(spec)))
}

func configMap(metadata, data string) string {
	return document("v1", "ConfigMap", metadata, "data: { "+data+" }")
}

func secret(metadata, data string) string {
	return document("v1", "Secret", metadata, "stringData: { "+data+" }")
}

func claim(name, spec string) string {
	return document("v1", "PersistentVolumeClaim", name,
		"spec: { "+spec+" accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi} } }")
}

func ingress(metadata, backend, spec string) string {
	return document("networking.k8s.io/v1", "Ingress", metadata,
		"spec: { "+spec+" defaultBackend: {service: {name: "+backend+", port: {number: 443} } } }")
}

func autoscaler(target string, minimum int) string {
	return document("autoscaling/v2", "HorizontalPodAutoscaler", target, fmt.Sprintf(
		"spec: {minReplicas: %d, maxReplicas: 9, scaleTargetRef: {apiVersion: apps/v1, kind: Deployment, name: %s} }",
		minimum, target,
	))
}

const requestsCPU = "container.resources: {requests: {cpu: 10m} }"

// hook is the metadata of a Helm hook.
func hook(name, events string) string {
	return fmt.Sprintf("%s, annotations: {helm.sh/hook: %q}", name, events)
}

// account is a ServiceAccount with one rule in its namespace.
func account(metadata, rule string) string {
	name := nameIn(metadata)
	return join(
		document("v1", "ServiceAccount", metadata),
		document("rbac.authorization.k8s.io/v1", "Role", metadata, "rules: ["+rule+"]"),
		document("rbac.authorization.k8s.io/v1", "RoleBinding", metadata,
			"roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: "+name+"}",
			"subjects: [{kind: ServiceAccount, name: "+name+"}]"),
	)
}

const createsSecrets = `{apiGroups: [""], resources: [secrets], verbs: [create]}`

// mounts returns the pod fields that mount one volume.
func mounts(source string) []string {
	return []string{"volumes: [{name: v, " + source + "}]", "container.volumeMounts: [{name: v, mountPath: /v}]"}
}

func mountsSecret(name string) []string { return mounts("secret: {secretName: " + name + "}") }

func readsKey(secret, key string) string {
	return fmt.Sprintf("container.env: [{name: X, valueFrom: {secretKeyRef: {name: %s, key: %s} } }]", secret, key)
}

func crd(group, kind string, extra ...string) string {
	plural := strings.ToLower(kind) + "s"
	const version = "{name: v1, served: true, storage: true, subresources: {status: {} }, " +
		"schema: {openAPIV3Schema: {type: object, x-kubernetes-preserve-unknown-fields: true} } }"
	spec := fmt.Sprintf("spec: {group: %s, scope: Namespaced, names: {kind: %s, plural: %s}, versions: [%s], %s}",
		group, kind, plural, version, fields(extra))
	return document("apiextensions.k8s.io/v1", "CustomResourceDefinition", plural+"."+group, spec)
}

func webhook(name, clientConfig, resource string) string {
	const format = `webhooks: [{name: %s.example.com, admissionReviewVersions: [v1], sideEffects: None, ` +
		`failurePolicy: Fail, clientConfig: %s, ` +
		`rules: [{apiGroups: ["*"], apiVersions: ["*"], operations: [CREATE], resources: [%s]}]}]`
	return document("admissionregistration.k8s.io/v1", "ValidatingWebhookConfiguration", name,
		fmt.Sprintf(format, name, clientConfig, resource))
}
