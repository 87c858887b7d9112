package keystore

import (
	"bytes"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"strings"

	jks "github.com/pavlo-v-chernykh/keystore-go/v4"
)

// loadJKS skips the integrity check when there is no password, as Java does.
func loadJKS(data []byte, password string) (jks.KeyStore, error) {
	store := jks.New(jks.WithOrderedAliases(), jks.WithCaseExactAliases())
	err := store.Load(bytes.NewReader(data), []byte(password))
	switch {
	case err == nil:
	case !strings.Contains(err.Error(), "invalid digest"): // the library has no error value for it
		return store, fmt.Errorf("the JKS store is damaged: %w", err)
	case password != "":
		return store, ErrStorePassword
	}
	return store, nil
}

func jksIdentities(data []byte, storePassword, keyPassword string) ([]tls.Certificate, error) {
	store, err := loadJKS(data, storePassword)
	if err != nil {
		return nil, err
	}
	var identities []tls.Certificate
	for _, alias := range store.Aliases() {
		if !store.IsPrivateKeyEntry(alias) {
			continue
		}
		identity, err := jksIdentity(store, alias, keyPassword)
		if err != nil {
			return nil, fmt.Errorf("entry %q: %w", alias, err)
		}
		identities = append(identities, identity)
	}
	if len(identities) == 0 {
		return nil, errors.New("the store holds no private key")
	}
	return identities, nil
}

func jksIdentity(store jks.KeyStore, alias, password string) (tls.Certificate, error) {
	entry, err := store.GetPrivateKeyEntry(alias, []byte(password))
	if err != nil {
		return tls.Certificate{}, ErrKeyPassword
	}
	key, err := parseKey(entry.PrivateKey)
	if err != nil {
		return tls.Certificate{}, err
	}
	var chain []*x509.Certificate
	for _, link := range entry.CertificateChain {
		certificate, err := x509.ParseCertificate(link.Content)
		if err != nil {
			return tls.Certificate{}, err
		}
		chain = append(chain, certificate)
	}
	return newIdentity(key, chain)
}

// jksTrusted also trusts the certificate of each private key, as Java does. It
// passes over a certificate that Go cannot parse: copies of cacerts hold some.
func jksTrusted(data []byte, password string) ([]*x509.Certificate, error) {
	store, err := loadJKS(data, password)
	if err != nil {
		return nil, err
	}
	var certificates []*x509.Certificate
	for _, alias := range store.Aliases() {
		var der []byte
		if entry, err := store.GetTrustedCertificateEntry(alias); err == nil {
			der = entry.Certificate.Content
		} else if chain, _ := store.GetPrivateKeyEntryCertificateChain(alias); len(chain) > 0 {
			der = chain[0].Content
		}
		if certificate, err := x509.ParseCertificate(der); err == nil {
			certificates = append(certificates, certificate)
		}
	}
	return certificates, nil
}
