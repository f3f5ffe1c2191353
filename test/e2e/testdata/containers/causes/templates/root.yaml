{{ include "deployment" "root" }}
      containers:
        - name: main
          image: registry.example/app:1
          securityContext:
            runAsNonRoot: {{ .Values.nonRoot }}
