apiVersion: rehearse/v1
changedSince: main
inputsSHA256: 92d3f26413ffbd623921f657c7a5d2a5eacf4653e7853422d39b3601560c87c1
kind: Suite
planned:
- lone
result: pass
runs:
- name: lone
  path: lone
  result: pass
shard: 1
shards: 1
