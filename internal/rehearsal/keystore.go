package rehearsal

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/x509"
	"crypto/x509/pkix"
	"net"
	"os"
	"time"

	"software.sslmate.com/src/go-pkcs12"
)

const (
	keystoreLocationKey = "listener.name.tls.ssl.keystore.location"
	keystorePasswordKey = "listener.name.tls.ssl.keystore.password"

	certificateLifetime = 30 * 24 * time.Hour
)

// keystore is a PKCS12 file with one self-signed certificate. All have the same names, as Kafka demands of a replacement.
type keystore struct {
	path, password string
	certificate    *x509.Certificate
}

func newKeystore(path string) (keystore, error) {
	k := keystore{path: path, password: rand.Text()}
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	if err != nil {
		return k, err
	}
	template := &x509.Certificate{
		Subject:     pkix.Name{CommonName: "broker"},
		IPAddresses: []net.IP{net.IPv4(127, 0, 0, 1)},
		NotBefore:   time.Now().Add(-time.Hour),
		NotAfter:    time.Now().Add(certificateLifetime),
	}
	der, err := x509.CreateCertificate(rand.Reader, template, template, key.Public(), key)
	if err != nil {
		return k, err
	}
	if k.certificate, err = x509.ParseCertificate(der); err != nil {
		return k, err
	}
	store, err := pkcs12.Modern2023.Encode(key, k.certificate, nil, k.password)
	if err != nil {
		return k, err
	}
	return k, os.WriteFile(path, store, 0o600)
}
