apiVersion: rehearse/v1
inputsSHA256: aaa9a322ddc93e7af21655b3d9ce4ca55a9700f2836ad08e6460ae0980cc6f5e
kind: Suite
planned:
- package--prod
result: pass
runs:
- base: prod
  name: package--prod
  path: package
  result: pass
shard: 1
shards: 1
