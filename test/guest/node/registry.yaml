# The node's own registry. It answers for every registry that a test names, so pulls are real and go nowhere.
version: 0.1
log: {level: error, accesslog: {disabled: true}}
storage:
  filesystem: {rootdirectory: /kind/registry}
  maintenance: {uploadpurging: {enabled: false}}
http: {addr: "127.0.0.1:5000", secret: none}
