- message: Scaled up replica set shop-5c68fd944d from 0 to 1
  object:
    apiVersion: apps/v1
    kind: Deployment
    name: shop
    namespace: shop
  reason: ScalingReplicaSet
  type: Normal
- message: 'Created pod: shop-5c68fd944d-r5wc7'
  object:
    apiVersion: apps/v1
    kind: ReplicaSet
    name: shop-5c68fd944d
    namespace: shop
  reason: SuccessfulCreate
  type: Normal
- message: Successfully assigned shop/shop-5c68fd944d-r5wc7 to node-1
  object:
    apiVersion: v1
    kind: Pod
    name: shop-5c68fd944d-r5wc7
    namespace: shop
  reason: Scheduled
  type: Normal
- message: Scaled up replica set shop-db5849685 from 0 to 1
  object:
    apiVersion: apps/v1
    kind: Deployment
    name: shop
    namespace: shop
  reason: ScalingReplicaSet
  type: Normal
- message: 'Created pod: shop-db5849685-j6lft'
  object:
    apiVersion: apps/v1
    kind: ReplicaSet
    name: shop-db5849685
    namespace: shop
  reason: SuccessfulCreate
  type: Normal
- message: Successfully assigned shop/shop-db5849685-j6lft to node-1
  object:
    apiVersion: v1
    kind: Pod
    name: shop-db5849685-j6lft
    namespace: shop
  reason: Scheduled
  type: Normal
- message: Scaled down replica set shop-5c68fd944d from 1 to 0
  object:
    apiVersion: apps/v1
    kind: Deployment
    name: shop
    namespace: shop
  reason: ScalingReplicaSet
  type: Normal
- message: 'Deleted pod: shop-5c68fd944d-r5wc7'
  object:
    apiVersion: apps/v1
    kind: ReplicaSet
    name: shop-5c68fd944d
    namespace: shop
  reason: SuccessfulDelete
  type: Normal
