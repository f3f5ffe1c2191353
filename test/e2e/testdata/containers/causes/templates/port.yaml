{{ include "deployment" "port" }}
      containers:
        - name: main
          image: registry.example/app:1
          args: [serve]
          ports: [{containerPort: 8080}]
          readinessProbe:
            timeoutSeconds: 5
            httpGet:
              path: /healthz
              port: {{ .Values.probe.port }}
