{{ include "deployment" "starved" }}
      containers:
        - name: main
          image: registry.example/app:1
          args: [serve, --work=10s]
          livenessProbe: {httpGet: {path: /healthz, port: 8080}, timeoutSeconds: 5}
          resources:
            limits:
              cpu: {{ .Values.cpu }}
