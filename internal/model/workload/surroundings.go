package workload

import (
	corev1 "k8s.io/api/core/v1"
	storagev1 "k8s.io/api/storage/v1"
)

// Surroundings is what a kubelet reads from the cluster. Each function returns nothing for an object that is absent.
type Surroundings struct {
	Config ConfigReader
	Claim  func(namespace, name string) *corev1.PersistentVolumeClaim
	Driver func(name string) *storagev1.CSIDriver
}
