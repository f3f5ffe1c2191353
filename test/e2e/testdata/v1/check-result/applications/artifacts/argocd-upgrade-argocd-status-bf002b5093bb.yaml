health: Healthy
message: successfully synced (all tasks run)
operation: Succeeded
resources:
- apiVersion: apps/v1
  health: Healthy
  kind: Deployment
  name: shop
  namespace: shop
  sync: Synced
revision: 31cb5903e2772ac2ea93d23ded752acd8a21a204
sync: Synced
