package facts

import (
	"cmp"
	"crypto/rand"
	"path"
	"slices"
	"sync"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/rehearse/rehearse/internal/model/object"
	"github.com/rehearse/rehearse/internal/sys/selfsign"
)

// Made-up values are the same throughout a process, so that every leg meets the same facts.
var (
	madeUpText = sync.OnceValue(rand.Text)
	madeUpPair = sync.OnceValues(func() (cert, key []byte) {
		cert, key, err := selfsign.New("made-up.invalid")
		if err != nil {
			panic(err) // the system has no randomness
		}
		return cert, key
	})
)

var requiredKeys = map[corev1.SecretType][]string{
	corev1.SecretTypeTLS:              {corev1.TLSCertKey, corev1.TLSPrivateKeyKey},
	corev1.SecretTypeDockerConfigJson: {corev1.DockerConfigJsonKey},
	corev1.SecretTypeDockercfg:        {corev1.DockerConfigKey},
	corev1.SecretTypeBasicAuth:        {corev1.BasicAuthUsernameKey, corev1.BasicAuthPasswordKey},
	corev1.SecretTypeSSHAuth:          {corev1.SSHAuthPrivateKey},
}

// Object is the Secret with made-up values.
func (s Secret) Object() *object.Object {
	secret := &corev1.Secret{
		TypeMeta:   metav1.TypeMeta{APIVersion: "v1", Kind: "Secret"},
		ObjectMeta: metav1.ObjectMeta{Namespace: s.Namespace, Name: s.Name},
		Type:       corev1.SecretType(cmp.Or(s.Type, "Opaque")),
		Data:       map[string][]byte{},
	}

	for _, key := range slices.Concat(s.Keys, requiredKeys[secret.Type]) {
		secret.Data[key] = MadeUp(key)
	}
	return object.From(secret)
}

// MadeUp returns a made-up value that suits the key's name, such as a certificate for tls.crt.
func MadeUp(key string) []byte {
	cert, private := madeUpPair()
	switch extension := path.Ext(key); {
	case extension == ".crt" || extension == ".pem" || extension == ".cert":
		return cert
	case extension == ".key" || key == corev1.SSHAuthPrivateKey:
		return private
	case key == corev1.DockerConfigJsonKey:
		return []byte(`{"auths":{}}`)
	case extension == ".json" || key == corev1.DockerConfigKey:
		return []byte(`{}`)
	}
	return []byte(madeUpText())
}
