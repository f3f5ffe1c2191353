{{ include "deployment" "path" }}
      containers:
        - name: main
          image: registry.example/app:1
          args: [serve]
          readinessProbe:
            timeoutSeconds: 5
            httpGet:
              path: {{ .Values.probe.path }}
              port: 8080
