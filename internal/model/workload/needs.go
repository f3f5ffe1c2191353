package workload

import (
	"slices"

	corev1 "k8s.io/api/core/v1"

	"github.com/rehearse/rehearse/internal/model/object"
)

// Need is an object that a pod reads.
type Need struct {
	Object object.Key
	// Keys must all be in the Secret or ConfigMap.
	Keys     []string
	Optional bool
	// Volume or Container says who reads it. A kubelet mounts volumes before it starts any container.
	Volume, Container string
	// Path leads to the reference from the top of the workload.
	Path object.Path
}

// Needs lists the Secrets, ConfigMaps and claims that the pod reads, volumes first.
func (t *Template) Needs() []Need {
	var needs []Need
	for i, volume := range t.Spec.Volumes {
		// A kubelet sets up only the volumes that a container uses.
		isUnused := volume.PersistentVolumeClaim == nil && !t.Mounts(volume.Name)
		if isUnused || slices.Contains(t.OwnClaims, volume.Name) {
			continue
		}

		for _, need := range volumeNeeds(volume, t.Path.Field("spec", "volumes").Item(i, "name="+volume.Name)) {
			need.Volume = volume.Name
			needs = append(needs, need)
		}
	}

	for _, container := range t.Containers() {
		for _, need := range environmentNeeds(container) {
			need.Container = container.Name
			needs = append(needs, need)
		}
	}

	for i := range needs {
		needs[i].Object.Namespace = t.Namespace
	}
	return needs
}

// Mounts reports whether a container uses the volume.
func (t *Template) Mounts(volume string) bool {
	isMount := func(m corev1.VolumeMount) bool { return m.Name == volume }
	isDevice := func(d corev1.VolumeDevice) bool { return d.Name == volume }

	for _, c := range t.Containers() {
		if slices.ContainsFunc(c.VolumeMounts, isMount) || slices.ContainsFunc(c.VolumeDevices, isDevice) {
			return true
		}
	}
	return false
}

func volumeNeeds(volume corev1.Volume, path object.Path) []Need {
	switch {
	case volume.Secret != nil:
		s := volume.Secret
		at := path.Field("secret", "secretName")
		return []Need{need("Secret", s.SecretName, s.Optional, at, itemKeys(s.Items)...)}
	case volume.ConfigMap != nil:
		c := volume.ConfigMap
		at := path.Field("configMap", "name")
		return []Need{need("ConfigMap", c.Name, c.Optional, at, itemKeys(c.Items)...)}
	case volume.PersistentVolumeClaim != nil:
		at := path.Field("persistentVolumeClaim", "claimName")
		return []Need{need("PersistentVolumeClaim", volume.PersistentVolumeClaim.ClaimName, nil, at)}
	case volume.CSI != nil && volume.CSI.NodePublishSecretRef != nil:
		at := path.Field("csi", "nodePublishSecretRef", "name")
		return []Need{need("Secret", volume.CSI.NodePublishSecretRef.Name, nil, at)}
	case volume.Projected != nil:
		return projectedNeeds(volume.Projected, path)
	}
	return nil
}

func projectedNeeds(projected *corev1.ProjectedVolumeSource, path object.Path) []Need {
	var needs []Need
	for i, source := range projected.Sources {
		sourcePath := path.Field("projected", "sources").Item(i, "")
		if s := source.Secret; s != nil {
			at := sourcePath.Field("secret", "name")
			needs = append(needs, need("Secret", s.Name, s.Optional, at, itemKeys(s.Items)...))
		}
		if c := source.ConfigMap; c != nil {
			at := sourcePath.Field("configMap", "name")
			needs = append(needs, need("ConfigMap", c.Name, c.Optional, at, itemKeys(c.Items)...))
		}
	}
	return needs
}

func environmentNeeds(container Container) []Need {
	var needs []Need
	for i, from := range container.EnvFrom {
		at := container.Path.Field("envFrom").Item(i, "")
		if s := from.SecretRef; s != nil {
			needs = append(needs, need("Secret", s.Name, s.Optional, at.Field("secretRef", "name")))
		}
		if c := from.ConfigMapRef; c != nil {
			needs = append(needs, need("ConfigMap", c.Name, c.Optional, at.Field("configMapRef", "name")))
		}
	}

	for i, variable := range container.Env {
		if variable.ValueFrom == nil {
			continue
		}

		at := container.Path.Field("env").Item(i, "name="+variable.Name).Field("valueFrom")
		if s := variable.ValueFrom.SecretKeyRef; s != nil {
			needs = append(needs, need("Secret", s.Name, s.Optional, at.Field("secretKeyRef", "name"), s.Key))
		}
		if c := variable.ValueFrom.ConfigMapKeyRef; c != nil {
			needs = append(needs, need("ConfigMap", c.Name, c.Optional, at.Field("configMapKeyRef", "name"), c.Key))
		}
	}
	return needs
}

func need(kind, name string, optional *bool, path object.Path, keys ...string) Need {
	return Need{
		Object:   object.Key{Kind: kind, Name: name},
		Keys:     keys,
		Optional: optional != nil && *optional,
		Path:     path,
	}
}

func itemKeys(items []corev1.KeyToPath) []string {
	keys := make([]string, len(items))
	for i, item := range items {
		keys[i] = item.Key
	}
	return keys
}
