{{ include "deployment" "controller" }}
      containers:
        - name: main
          image: registry.example/app:1
          args: [call, --stay, /api/v1/nodes]
