package child

import (
	"crypto/rand"

	"github.com/rehearse/rehearse/internal/sys/selfsign"
)

// Credentials guard one child's port. They reach it through a pipe, never through arguments or environment.
type Credentials struct {
	Cert, Key []byte
	// InstallerToken is for Helm, kubectl and Argo CD. ObserverToken is for rehearse's own requests,
	// which a cluster must not mistake for a delivery.
	InstallerToken, ObserverToken string
}

func newCredentials() (Credentials, error) {
	cert, key, err := selfsign.New("rehearse")
	return Credentials{Cert: cert, Key: key, InstallerToken: rand.Text(), ObserverToken: rand.Text()}, err
}
