package sops

import (
	"crypto/ed25519"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/pem"
	"fmt"
	"math/big"
	"sync"
	"time"
)

// entry makes up the value of a Secret's key. The API server parses the values of a few keys.
func (v value) entry(key string) string {
	mark := v.spell(16, letters, letters+digits)
	registries := fmt.Sprintf(`{"made-up.invalid":{"username":"made-up","password":%q}}`, mark)

	// PEM allows text before a block. So the values can follow their ciphertexts, and still be a pair.
	switch key {
	case "tls.crt", "ca.crt":
		return mark + "\n" + madeUpPair().certificate
	case "tls.key":
		return mark + "\n" + madeUpPair().key
	case ".dockerconfigjson":
		return `{"auths":` + registries + `}`
	case ".dockercfg":
		return registries
	}
	return v.text()
}

// pair is a certificate and its key, as PEM.
type pair struct{ certificate, key string }

// madeUpPair is the same in every process, since Ed25519 signs without randomness. Its key protects nothing.
var madeUpPair = sync.OnceValue(func() pair {
	private := ed25519.NewKeyFromSeed(make([]byte, ed25519.SeedSize))
	template := &x509.Certificate{
		SerialNumber: big.NewInt(1),
		Subject:      pkix.Name{CommonName: "made-up.invalid"},
		DNSNames:     []string{"made-up.invalid"},
		NotBefore:    time.Date(2000, time.January, 1, 0, 0, 0, 0, time.UTC),
		NotAfter:     time.Date(2100, time.January, 1, 0, 0, 0, 0, time.UTC),
	}

	certificate, err := x509.CreateCertificate(nil, template, template, private.Public(), private)
	if err != nil {
		panic(err) // the inputs are constant
	}
	key, err := x509.MarshalPKCS8PrivateKey(private)
	if err != nil {
		panic(err) // the input is constant
	}

	return pair{
		certificate: string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: certificate})),
		key:         string(pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: key})),
	}
})
