// Package keystore decodes Java's key and trust stores: JKS, PKCS12 and PEM. It
// tells them apart by content, since Java reads a PKCS12 file whose type is
// configured as JKS, and many set-ups depend on that.
package keystore

import (
	"bytes"
	"crypto"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"slices"

	"software.sslmate.com/src/go-pkcs12"
)

var (
	// ErrStorePassword is wrapped when the store's password is wrong.
	ErrStorePassword = errors.New("the store's password is wrong or missing, or the file is damaged")
	// ErrKeyPassword is wrapped when the private key's password is wrong.
	ErrKeyPassword = errors.New("the private key's password is wrong or missing")

	errFormat = errors.New("not a JKS, PKCS12 or PEM store")
)

const (
	jksMagic    = "\xfe\xed\xfe\xed"
	pkcs12Magic = "\x30" // an ASN.1 SEQUENCE
	pemMagic    = "-----BEGIN"
)

// Identities returns each private key of a store with its certificate chain.
func Identities(data []byte, storePassword, keyPassword string) ([]tls.Certificate, error) {
	var (
		key          crypto.PrivateKey
		certificates []*x509.Certificate
		err          error
	)
	switch {
	case bytes.HasPrefix(data, []byte(jksMagic)):
		return jksIdentities(data, storePassword, keyPassword)
	case bytes.Contains(data, []byte(pemMagic)):
		if key, err = pemKey(data, keyPassword); err == nil {
			certificates, err = pemCertificates(data)
		}
	case bytes.HasPrefix(data, []byte(pkcs12Magic)):
		key, certificates, err = pkcs12Chain(data, storePassword)
	default:
		err = errFormat
	}
	if err != nil {
		return nil, err
	}
	identity, err := newIdentity(key, certificates)
	return []tls.Certificate{identity}, err
}

// Trusted returns the certificates of a trust store.
func Trusted(data []byte, password string) (certificates []*x509.Certificate, err error) {
	switch {
	case bytes.HasPrefix(data, []byte(jksMagic)):
		certificates, err = jksTrusted(data, password)
	case bytes.Contains(data, []byte(pemMagic)):
		certificates, err = pemCertificates(data)
	case bytes.HasPrefix(data, []byte(pkcs12Magic)):
		if certificates, err = pkcs12.DecodeTrustStore(data, password); err != nil {
			// One file may serve as both key store and trust store.
			if _, chain, chainErr := pkcs12Chain(data, password); chainErr == nil {
				return chain, nil
			}
			err = pkcs12Error(err)
		}
	default:
		err = errFormat
	}
	if err == nil && len(certificates) == 0 {
		err = errors.New("the store holds no certificate")
	}
	return certificates, err
}

func pkcs12Chain(data []byte, password string) (crypto.PrivateKey, []*x509.Certificate, error) {
	key, first, others, err := pkcs12.DecodeChain(data, password)
	if err != nil {
		return nil, nil, pkcs12Error(err)
	}
	return key, append([]*x509.Certificate{first}, others...), nil
}

func pkcs12Error(err error) error {
	if errors.Is(err, pkcs12.ErrIncorrectPassword) {
		return ErrStorePassword
	}
	return fmt.Errorf("%w; a PKCS12 key store must hold one key, under the store's own password", err)
}

// newIdentity finds the key's own certificate and its issuers, in whatever
// order they come and whatever else the store holds.
func newIdentity(key crypto.PrivateKey, certificates []*x509.Certificate) (tls.Certificate, error) {
	signer, ok := key.(crypto.Signer)
	if !ok {
		return tls.Certificate{}, errors.New("the private key is not an RSA, ECDSA or Ed25519 key")
	}
	public, ok := signer.Public().(interface{ Equal(crypto.PublicKey) bool })
	at := slices.IndexFunc(certificates, func(c *x509.Certificate) bool { return ok && public.Equal(c.PublicKey) })
	if at < 0 {
		return tls.Certificate{}, errors.New("no certificate belongs to the private key")
	}
	identity := tls.Certificate{PrivateKey: key, Leaf: certificates[at]}
	for rest := slices.Clone(certificates); at >= 0; {
		link := rest[at]
		identity.Certificate = append(identity.Certificate, link.Raw)
		rest = slices.DeleteFunc(rest, link.Equal)
		at = slices.IndexFunc(rest, func(c *x509.Certificate) bool { return link.CheckSignatureFrom(c) == nil })
	}
	return identity, nil
}
