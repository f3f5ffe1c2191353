- message: Scaled up replica set shop-db5849685 from 0 to 1
  object:
    apiVersion: apps/v1
    kind: Deployment
    name: shop
    namespace: shop
  reason: ScalingReplicaSet
  type: Normal
- message: 'Created pod: shop-db5849685-6tq4d'
  object:
    apiVersion: apps/v1
    kind: ReplicaSet
    name: shop-db5849685
    namespace: shop
  reason: SuccessfulCreate
  type: Normal
- message: Successfully assigned shop/shop-db5849685-6tq4d to node-1
  object:
    apiVersion: v1
    kind: Pod
    name: shop-db5849685-6tq4d
    namespace: shop
  reason: Scheduled
  type: Normal
