apiVersion: batch/v1
kind: CronJob
metadata: {name: backup}
spec:
  schedule: "0 3 * * *"
  jobTemplate:
    spec:
      template:
        spec:
          restartPolicy: Never
          containers:
            - name: backup
              image: registry.example/backup:1.0.0
              # The second dollar sign keeps Flux from taking the shell's variable for its own.
              command: [sh, -c, "day=$(date +%F); backup --to ${domain}/$${day}"]
