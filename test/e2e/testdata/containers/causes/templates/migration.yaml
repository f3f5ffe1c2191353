apiVersion: batch/v1
kind: Job
metadata: {name: migration}
spec:
  backoffLimit: 1
  template:
    spec:
      restartPolicy: OnFailure
      containers:
        - name: main
          image: registry.example/app:1
          command: [sh, -c, 'echo "no table users"; exit 1']
