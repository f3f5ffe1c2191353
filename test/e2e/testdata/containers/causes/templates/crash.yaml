apiVersion: v1
kind: Secret
metadata: {name: login}
stringData: {password: {{ .Values.password }}}
---
{{ include "deployment" "crash" }}
      containers:
        - name: main
          image: registry.example/app:1
          command: [sh, -c, 'echo "connecting with $PASSWORD"; echo "the database is gone"; exit 3']
          env: [{name: PASSWORD, valueFrom: {secretKeyRef: {name: login, key: password}}}]
