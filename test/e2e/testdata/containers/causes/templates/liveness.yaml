{{ include "deployment" "liveness" }}
      containers:
        - name: main
          image: registry.example/app:1
          args: [serve]
          ports: [{containerPort: 8080}]
          livenessProbe:
            periodSeconds: 5
            tcpSocket:
              port: {{ .Values.probe.livePort }}
