// Package secure makes what a secured throwaway cluster needs: certificates in
// Java's store formats, JAAS configuration, and a Kerberos KDC on loopback.
package secure

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/x509"
	"crypto/x509/pkix"
	"errors"
	"net"
	"path/filepath"
	"time"

	"kraftbridge/testenv"
)

// lifetime is how long a certificate is valid, on either side of its issue.
const lifetime = 30 * 24 * time.Hour

// Authority issues certificates.
type Authority struct {
	Password string // of every store that it writes; random

	dir         string
	key         *ecdsa.PrivateKey
	certificate *x509.Certificate
}

// NewAuthority makes a self-signed authority with the subject CN=name, whose stores go into dir.
func NewAuthority(dir, name string) (*Authority, error) {
	a := &Authority{Password: rand.Text(), dir: dir}
	template := &x509.Certificate{
		Subject:   pkix.Name{CommonName: name},
		NotBefore: time.Now().Add(-lifetime), NotAfter: time.Now().Add(lifetime),
		IsCA: true, BasicConstraintsValid: true, KeyUsage: x509.KeyUsageCertSign,
	}
	var err error
	a.key, a.certificate, err = a.sign(template)
	return a, err
}

// sign makes a key and its certificate, which is self-signed if a has no key yet.
func (a *Authority) sign(template *x509.Certificate) (*ecdsa.PrivateKey, *x509.Certificate, error) {
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	if err != nil {
		return nil, nil, err
	}
	parent, signer := a.certificate, a.key
	if signer == nil {
		parent, signer = template, key
	}
	der, err := x509.CreateCertificate(rand.Reader, template, parent, &key.PublicKey, signer)
	if err != nil {
		return nil, nil, err
	}
	certificate, err := x509.ParseCertificate(der)
	return key, certificate, err
}

// Request describes a certificate for both server and client use.
type Request struct {
	Name    string   // of its files, and its common name
	Subject []byte   // a DER name to use instead of CN=Name
	Hosts   []string // nil means localhost and 127.0.0.1
	Expired bool
}

// Stores is a key store, and a trust store that holds its authority.
type Stores struct {
	Format               Format
	KeyStore, TrustStore string // paths
	Password             string
	Issuer               *x509.Certificate
}

// Issue writes the stores of a new certificate. It replaces those of the same name and format, as a rotation does.
func (a *Authority) Issue(request Request, format Format) (Stores, error) {
	template := &x509.Certificate{
		Subject: pkix.Name{CommonName: request.Name}, RawSubject: request.Subject,
		NotBefore: time.Now().Add(-lifetime), NotAfter: time.Now().Add(lifetime),
		KeyUsage:    x509.KeyUsageDigitalSignature,
		ExtKeyUsage: []x509.ExtKeyUsage{x509.ExtKeyUsageServerAuth, x509.ExtKeyUsageClientAuth},
	}
	if request.Expired {
		template.NotAfter = time.Now().Add(-time.Hour)
	}
	if request.Hosts == nil {
		request.Hosts = []string{"localhost", "127.0.0.1"}
	}
	for _, host := range request.Hosts {
		if ip := net.ParseIP(host); ip != nil {
			template.IPAddresses = append(template.IPAddresses, ip)
		} else {
			template.DNSNames = append(template.DNSNames, host)
		}
	}
	key, certificate, err := a.sign(template)
	if err != nil {
		return Stores{}, err
	}
	base := filepath.Join(a.dir, request.Name)
	stores := Stores{format, base + ".keystore" + extensions[format], base + ".truststore" + extensions[format], a.Password, a.certificate}
	return stores, errors.Join(stores.writeKey(key, certificate), stores.writeTrust())
}

// Properties returns Kafka's keys for the stores, behind a prefix such as
// "ssl.", "listener.name.controller.ssl." or "zookeeper.ssl.".
func (s Stores) Properties(prefix string) testenv.Properties {
	p := testenv.Properties{
		prefix + "keystore.type": string(s.Format), prefix + "keystore.location": s.KeyStore,
		prefix + "truststore.type": string(s.Format), prefix + "truststore.location": s.TrustStore,
	}
	if s.Format != PEM { // for which Kafka refuses a store password
		p[prefix+"keystore.password"], p[prefix+"truststore.password"] = s.Password, s.Password
	}
	return p
}
