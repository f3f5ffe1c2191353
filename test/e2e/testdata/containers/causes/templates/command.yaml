{{ include "deployment" "command" }}
      containers:
        - name: main
          image: registry.example/app:1
          command:
            - {{ .Values.program }}
