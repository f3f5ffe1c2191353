password: canary-in-a-log
flag: {threads: "four"}
program: serve-forever
image: {repository: registry.example/app, tag: "0.9"}
probe: {port: 8081, path: /ready, livePort: 9090}
memory: 48Mi
cpu: 100m
nonRoot: true
readOnly: true
