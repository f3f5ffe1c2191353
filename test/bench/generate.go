package main

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
)

// service is ten objects that depend on each other, as one small application has.
const service = `{{- range $i := until %d }}
{{- $name := printf "app-%%d" $i }}
{{- range $j := until 4 }}
---
apiVersion: v1
kind: ConfigMap
metadata: {name: {{ $name }}-{{ $j }} }
data: {setting: "{{ $j }}"}
{{- end }}
---
apiVersion: v1
kind: Secret
metadata: {name: {{ $name }}{{ $.Values.typo }} }
stringData: {token: token-of-{{ $i }} }
---
apiVersion: v1
kind: ServiceAccount
metadata: {name: {{ $name }} }
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata: {name: {{ $name }} }
rules: [{apiGroups: [""], resources: [configmaps], verbs: [get]}]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata: {name: {{ $name }} }
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: {{ $name }} }
subjects: [{kind: ServiceAccount, name: {{ $name }} }]
---
apiVersion: v1
kind: Service
metadata: {name: {{ $name }} }
spec: {selector: {app: {{ $name }} }, ports: [{port: 80}]}
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: {{ $name }} }
spec:
  selector: {matchLabels: {app: {{ $name }} } }
  template:
    metadata: {labels: {app: {{ $name }} } }
    spec:
      serviceAccountName: {{ $name }}
      containers:
        - name: main
          image: example.invalid/app:1
          envFrom: [{configMapRef: {name: {{ $name }}-0} }, {secretRef: {name: {{ $name }} } }]
{{- end }}
`

// generate writes a chart of that many objects, and returns its folder.
func generate(parent string, objects int) (string, error) {
	dir := filepath.Join(parent, fmt.Sprint("generated-", objects))
	return dir, errors.Join(
		os.MkdirAll(filepath.Join(dir, "templates"), 0o755),
		os.WriteFile(filepath.Join(dir, "Chart.yaml"), []byte("apiVersion: v2\nname: generated\nversion: 1.0.0\n"),
			0o644),
		os.WriteFile(filepath.Join(dir, "templates", "all.yaml"), fmt.Appendf(nil, service, objects/10), 0o644),
	)
}

const application = `---
apiVersion: argoproj.io/v1alpha1
kind: Application
metadata: {name: app-%[1]d, annotations: {argocd.argoproj.io/sync-wave: "%[2]d"}}
spec:
  project: default
  source: {repoURL: https://git.example/platform.git, path: .}
  destination: {name: in-cluster, namespace: app-%[1]d}
  syncPolicy: {automated: {prune: true, selfHeal: true}, syncOptions: [CreateNamespace=true]}
`

// generatePlatform writes that many Applications in three waves, each a chart of ten objects, and returns the arguments
// that walk them.
func generatePlatform(parent string, applications int) ([]string, error) {
	chart, err := generate(parent, 10)
	var text []byte
	for i := range applications {
		text = fmt.Appendf(text, application, i, i%3)
	}
	set := filepath.Join(parent, fmt.Sprint("platform-", applications, ".yaml"))
	sources := filepath.Join(parent, "sources.yaml")
	return []string{set, "--offline", "--sources", sources}, errors.Join(
		err,
		os.WriteFile(set, text, 0o644),
		os.WriteFile(sources,
			fmt.Appendf(nil, "sources: [{repoURL: https://git.example/platform.git, use: %q}]", chart), 0o644),
	)
}
