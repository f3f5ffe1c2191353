health: Healthy
message: successfully synced (all tasks run)
operation: Succeeded
resources:
- apiVersion: v1
  kind: ConfigMap
  name: c
  namespace: default
  sync: Synced
revision: 55a1917743cac47e02eefdde188fabb0320ac3ad
sync: Synced
