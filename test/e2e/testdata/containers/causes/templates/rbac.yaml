{{ include "deployment" "rbac" }}
      serviceAccountName: reader
      containers:
        - name: main
          image: registry.example/app:1
          args: [call, /api/v1/namespaces/{{ .Release.Namespace }}/secrets]
