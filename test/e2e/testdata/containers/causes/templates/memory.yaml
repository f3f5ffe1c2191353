{{ include "deployment" "memory" }}
      containers:
        - name: main
          image: registry.example/app:1
          args: [serve, --memory=100]
          resources:
            limits:
              memory: {{ .Values.memory }}
