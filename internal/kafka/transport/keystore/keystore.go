// Package keystore decodes Java's key and trust stores: JKS, PKCS12 and PEM. It
// tells them apart by content, since Java reads a PKCS12 file whose type is
// configured as JKS, and many set-ups depend on that.
//
// The readers are its own because Go's libraries refuse stores that Java opens: a JKS
// password beyond Latin-1, and PKCS12 with no MAC, several keys, or a key beside trusted entries.
package keystore

import (
	"bytes"
	"cmp"
	"crypto"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"slices"
)

var (
	// ErrStorePassword is wrapped when the store's password is wrong.
	ErrStorePassword = errors.New("the store's password is wrong or missing, or the file is damaged")
	// ErrKeyPassword is wrapped when the private key's password is wrong.
	ErrKeyPassword = errors.New("the private key's password is wrong or missing")

	errFormat = errors.New("not a JKS, PKCS12 or PEM store")
)

const (
	jksMagic = "\xfe\xed\xfe\xed"
	pemMagic = "-----BEGIN"
)

// contents is what a JKS or PKCS12 store holds. Certificates are in DER.
type contents struct {
	keys    []keyEntry
	trusted [][]byte
	// certificates may complete the chain of any key.
	certificates [][]byte
}

type keyEntry struct {
	open  func(password string) (crypto.PrivateKey, error)
	chain [][]byte // the key's own certificate comes first
}

func isPEM(data []byte) bool {
	return !bytes.HasPrefix(data, []byte(jksMagic)) && bytes.Contains(data, []byte(pemMagic))
}

func readStore(data []byte, password string) (contents, error) {
	if bytes.HasPrefix(data, []byte(jksMagic)) {
		return readJKS(data, password)
	}
	return readPKCS12(data, password)
}

// Identities returns each private key of a store with its certificate chain.
func Identities(data []byte, storePassword, keyPassword string) (identities []tls.Certificate, err error) {
	if isPEM(data) {
		return pemIdentities(data, keyPassword)
	}
	store, err := readStore(data, storePassword)
	if err != nil {
		return nil, err
	}
	for _, entry := range store.keys {
		key, err := entry.open(keyPassword)
		if err != nil {
			return nil, err
		}
		certificates, unparsed := parseCertificates(slices.Concat(entry.chain, store.certificates))
		identity, err := newIdentity(key, certificates)
		if err != nil {
			return nil, errors.Join(err, unparsed)
		}
		identities = append(identities, identity)
	}
	if len(identities) == 0 {
		return nil, errors.New("the store holds no private key")
	}
	return identities, nil
}

// Trusted returns the certificates of a trust store. As in Java, they include
// that of each private key, but not the rest of its chain.
func Trusted(data []byte, password string) ([]*x509.Certificate, error) {
	if isPEM(data) {
		certificates, err := pemCertificates(data)
		if err == nil && len(certificates) == 0 {
			err = errors.New("the store holds no certificate")
		}
		return certificates, err
	}
	store, err := readStore(data, password)
	if err != nil {
		return nil, err
	}
	for _, entry := range store.keys {
		store.trusted = append(store.trusted, entry.chain[:min(1, len(entry.chain))]...)
	}
	certificates, unparsed := parseCertificates(store.trusted)
	if len(certificates) == 0 {
		return nil, cmp.Or(unparsed, errors.New("the store holds no certificate that is marked as trusted: add one with keytool -importcert"))
	}
	return certificates, nil
}

// parseCertificates passes over those that Go cannot parse, and says why: copies of cacerts hold some.
func parseCertificates(ders [][]byte) (certificates []*x509.Certificate, unparsed error) {
	for _, der := range ders {
		if certificate, err := x509.ParseCertificate(der); err == nil {
			certificates = append(certificates, certificate)
		} else {
			unparsed = err
		}
	}
	return certificates, unparsed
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
