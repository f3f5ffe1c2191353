package simulate

import (
	corev1 "k8s.io/api/core/v1"
	storagev1 "k8s.io/api/storage/v1"

	"github.com/rehearse/rehearse/internal/model/object"
	"github.com/rehearse/rehearse/internal/model/workload"
)

func (s *Simulator) surroundings() workload.Surroundings {
	claims := s.informers.Core().V1().PersistentVolumeClaims().Lister()
	drivers := s.informers.Storage().V1().CSIDrivers().Lister()

	// A lister fails only for an object that it lacks.
	return workload.Surroundings{
		Config: s.readConfig,
		Claim: func(namespace, name string) *corev1.PersistentVolumeClaim {
			claim, _ := claims.PersistentVolumeClaims(namespace).Get(name)
			return claim
		},
		Driver: func(name string) *storagev1.CSIDriver {
			driver, _ := drivers.Get(name)
			return driver
		},
	}
}

// isBinary reports whether an entry is in a ConfigMap's binaryData, which a volume can hold and a variable cannot.
func (s *Simulator) isBinary(key object.Key, entry string) bool {
	config, err := s.informers.Core().V1().ConfigMaps().Lister().ConfigMaps(key.Namespace).Get(key.Name)
	return err == nil && !key.IsSecret() && config.BinaryData[entry] != nil
}

// readConfig returns the entries of a Secret or a ConfigMap, and whether it exists.
func (s *Simulator) readConfig(key object.Key) (map[string]string, bool) {
	entries := map[string]string{}
	switch key.Kind {
	case "Secret":
		secret, err := s.informers.Core().V1().Secrets().Lister().Secrets(key.Namespace).Get(key.Name)
		if err != nil {
			return nil, false
		}
		for name, value := range secret.Data {
			entries[name] = string(value)
		}
	case "ConfigMap":
		config, err := s.informers.Core().V1().ConfigMaps().Lister().ConfigMaps(key.Namespace).Get(key.Name)
		if err != nil {
			return nil, false
		}
		for name, value := range config.Data {
			entries[name] = value
		}
		for name := range config.BinaryData {
			entries[name] = ""
		}
	}
	return entries, true
}
