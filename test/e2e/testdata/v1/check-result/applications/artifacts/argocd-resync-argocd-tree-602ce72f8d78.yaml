- apiVersion: v1
  health: Healthy
  kind: Pod
  name: shop-db5849685-j6lft
  namespace: shop
  parents:
  - apiVersion: apps/v1
    kind: ReplicaSet
    name: shop-db5849685
    namespace: shop
- apiVersion: apps/v1
  health: Healthy
  kind: Deployment
  name: shop
  namespace: shop
- apiVersion: apps/v1
  health: Healthy
  kind: ReplicaSet
  name: shop-5c68fd944d
  namespace: shop
  parents:
  - apiVersion: apps/v1
    kind: Deployment
    name: shop
    namespace: shop
- apiVersion: apps/v1
  health: Healthy
  kind: ReplicaSet
  name: shop-db5849685
  namespace: shop
  parents:
  - apiVersion: apps/v1
    kind: Deployment
    name: shop
    namespace: shop
