{{ include "deployment" "readonly" }}
      containers:
        - name: main
          image: registry.example/app:1
          command: [sh, -c, 'mkdir /cache && sleep inf']
          securityContext:
            readOnlyRootFilesystem: {{ .Values.readOnly }}
