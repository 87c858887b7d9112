package secure

import (
	"bytes"
	"crypto/ecdsa"
	"crypto/x509"
	"encoding/pem"
	"errors"
	"fmt"
	"os"
	"time"

	jks "github.com/pavlo-v-chernykh/keystore-go/v4"
	"software.sslmate.com/src/go-pkcs12"
)

// Format is a value of ssl.keystore.type.
type Format string

// The formats. A PEM key is not encrypted.
const (
	JKS    Format = "JKS"
	PKCS12 Format = "PKCS12"
	PEM    Format = "PEM"
)

var extensions = map[Format]string{JKS: ".jks", PKCS12: ".p12", PEM: ".pem"}

func (s Stores) writeKey(key *ecdsa.PrivateKey, certificate *x509.Certificate) error {
	der, err := x509.MarshalPKCS8PrivateKey(key)
	if err != nil {
		return err
	}
	var data []byte
	switch s.Format {
	case JKS:
		data, err = s.encodeJKS(func(store jks.KeyStore) error {
			chain := []jks.Certificate{jksCertificate(certificate), jksCertificate(s.Issuer)}
			entry := jks.PrivateKeyEntry{CreationTime: time.Now(), PrivateKey: der, CertificateChain: chain}
			return store.SetPrivateKeyEntry("key", entry, []byte(s.Password))
		})
	case PKCS12:
		data, err = pkcs12.Modern2023.Encode(key, certificate, []*x509.Certificate{s.Issuer}, s.Password)
	case PEM:
		data = append(pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: der}), pemCertificate(certificate)...)
	default:
		err = fmt.Errorf("unknown store format %q", s.Format)
	}
	if err != nil {
		return err
	}
	return replaceFile(s.KeyStore, data)
}

func (s Stores) writeTrust() (err error) {
	data := pemCertificate(s.Issuer)
	switch s.Format {
	case JKS:
		data, err = s.encodeJKS(func(store jks.KeyStore) error {
			return store.SetTrustedCertificateEntry("ca", jks.TrustedCertificateEntry{CreationTime: time.Now(), Certificate: jksCertificate(s.Issuer)})
		})
	case PKCS12:
		data, err = pkcs12.Modern2023.EncodeTrustStore([]*x509.Certificate{s.Issuer}, s.Password)
	}
	if err != nil {
		return err
	}
	return replaceFile(s.TrustStore, data)
}

func (s Stores) encodeJKS(fill func(jks.KeyStore) error) ([]byte, error) {
	var data bytes.Buffer
	store := jks.New()
	err := errors.Join(fill(store), store.Store(&data, []byte(s.Password)))
	return data.Bytes(), err
}

func jksCertificate(c *x509.Certificate) jks.Certificate {
	return jks.Certificate{Type: "X.509", Content: c.Raw}
}

func pemCertificate(c *x509.Certificate) []byte {
	return pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: c.Raw})
}

// replaceFile never shows a reader half a file.
func replaceFile(path string, data []byte) error {
	if err := os.WriteFile(path+".new", data, 0o600); err != nil {
		return err
	}
	return os.Rename(path+".new", path)
}
