{{ include "deployment" "flag" }}
      containers:
        - name: main
          image: registry.example/app:1
          args:
            - serve
            - --threads={{ .Values.flag.threads }}
