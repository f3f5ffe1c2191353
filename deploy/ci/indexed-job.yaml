# One pod for each shard. Change `completions` and --shard together. Afterwards:
#   rehearse report oci://registry.example/ci/charts-RUN --as html > report.html
apiVersion: batch/v1
kind: Job
metadata:
  name: rehearse-suite
spec:
  completionMode: Indexed
  completions: 3
  parallelism: 3
  backoffLimitPerIndex: 1
  podFailurePolicy:
    rules:
      # A verdict is no reason to try again.
      - action: FailIndex
        onExitCodes: {containerName: suite, operator: In, values: [1, 3]}
  template:
    spec:
      restartPolicy: Never
      automountServiceAccountToken: false
      securityContext: {runAsNonRoot: true, runAsUser: 65532, seccompProfile: {type: RuntimeDefault}}
      initContainers:
        - name: checkout
          image: registry.example/rehearse # any image with rehearse and git
          command: [git, clone, --depth=1, "https://git.example/charts.git", /scratch/repo]
          volumeMounts: [{name: scratch, mountPath: /scratch}]
      containers:
        - name: suite
          image: registry.example/rehearse
          command: [rehearse, suite, charts, --shard=3, --push=oci://registry.example/ci/charts-RUN]
          workingDir: /scratch/repo
          env:
            - {name: HOME, value: /scratch}
            - {name: DOCKER_CONFIG, value: /login}
          resources:
            requests: {cpu: "2", memory: 4Gi}
          volumeMounts: [{name: scratch, mountPath: /scratch}, {name: login, mountPath: /login}]
      volumes:
        - {name: scratch, emptyDir: {}}
        - name: login
          secret: {secretName: rehearse-registry, optional: true, items: [{key: .dockerconfigjson, path: config.json}]}
