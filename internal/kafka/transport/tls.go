package transport

import (
	"cmp"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"net"
	"slices"
	"strings"
	"time"
)

// tlsSettings is what the ssl.* keys of one scope say, for either side of a connection.
type tlsSettings struct {
	in        scope
	keys      *store[[]tls.Certificate]
	trust     *store[anchors]
	base      *tls.Config // versions and cipher suites
	checkHost bool
	alias     string // a name of the server that is dialled by its address; either may be in its certificate
}

func loadTLS(in scope) (*tlsSettings, error) {
	t := &tlsSettings{in: in, base: &tls.Config{}}
	var keysErr, trustErr, hostErr error
	t.keys, keysErr = openKeyStore(in)
	t.trust, trustErr = openTrustStore(in)
	algorithm := in("ssl.endpoint.identification.algorithm")
	t.checkHost = !algorithm.isSet() || algorithm.value() != ""
	if !strings.EqualFold(algorithm.or("https"), "https") {
		hostErr = algorithm.errorf("%s is not supported: want https, or nothing to skip the host name check", algorithm.quote())
	}
	managers := []string{"SunX509", "NewSunX509", "PKIX", "X509", "X.509"}
	return t, errors.Join(keysErr, trustErr, hostErr, t.chooseVersions(),
		refuseCustom(in("ssl.engine.factory.class"), "org.apache.kafka.common.security.ssl.DefaultSslEngineFactory"),
		refuseCustom(in("ssl.keymanager.algorithm"), managers...),
		refuseCustom(in("ssl.trustmanager.algorithm"), managers...))
}

// chooseVersions enables a version only if both lists allow it, as Java does.
func (t *tlsSettings) chooseVersions() error {
	protocols, suites := t.in("ssl.enabled.protocols"), t.in("ssl.cipher.suites")
	allows := func(s setting, name string) bool { return len(s.list()) == 0 || slices.Contains(s.list(), name) }
	var versions []uint16
	for _, suite := range tls.CipherSuites() {
		version, name := uint16(tls.VersionTLS12), "TLSv1.2"
		if slices.Contains(suite.SupportedVersions, tls.VersionTLS13) {
			version, name = tls.VersionTLS13, "TLSv1.3"
		}
		if allows(suites, suite.Name) && allows(protocols, name) {
			versions, t.base.CipherSuites = append(versions, version), append(t.base.CipherSuites, suite.ID)
		}
	}
	switch {
	case len(versions) > 0:
		t.base.MinVersion, t.base.MaxVersion = slices.Min(versions), slices.Max(versions)
		return nil
	case !allows(protocols, "TLSv1.2") && !allows(protocols, "TLSv1.3"):
		return protocols.errorf("add TLSv1.2 or TLSv1.3: older versions are not supported")
	}
	return suites.errorf("none is supported with the enabled protocols: add TLS_AES_256_GCM_SHA384 (TLSv1.3) or " +
		"TLS_ECDHE_RSA_WITH_AES_256_GCM_SHA384 (TLSv1.2)")
}

// client returns the configuration for one connection to host.
func (t *tlsSettings) client(host string) *tls.Config {
	config := t.base.Clone()
	config.ServerName = cmp.Or(t.alias, host)
	config.InsecureSkipVerify = true // VerifyConnection does it instead, by Java's rules
	config.VerifyConnection = func(state tls.ConnectionState) error {
		if err := t.verify(state.PeerCertificates, x509.ExtKeyUsageServerAuth); err != nil || !t.checkHost {
			return err
		}
		leaf := state.PeerCertificates[0]
		if t.alias != "" && t.verifyHost(leaf, host) == nil {
			return nil
		}
		return t.verifyHost(leaf, config.ServerName)
	}
	config.GetClientCertificate = func(request *tls.CertificateRequestInfo) (*tls.Certificate, error) {
		for _, identity := range t.keys.get() {
			if request.SupportsCertificate(&identity) == nil {
				return &identity, nil
			}
		}
		return &tls.Certificate{}, nil
	}
	return config
}

// server returns the configuration for one accepted connection.
func (t *tlsSettings) server(clientAuth tls.ClientAuthType) *tls.Config {
	config := t.base.Clone()
	config.Certificates, config.ClientCAs, config.ClientAuth = t.keys.get(), t.trust.get().pool, clientAuth
	config.SessionTicketsDisabled = true // each connection faces the present trust store
	config.VerifyConnection = func(state tls.ConnectionState) error {
		if len(state.PeerCertificates) == 0 {
			return nil // crypto/tls has refused this if a certificate is required
		}
		return t.verify(state.PeerCertificates, x509.ExtKeyUsageClientAuth)
	}
	return config
}

// certificateError is a fault of the peer's certificate that already says what to change.
type certificateError struct{ error }

// verify follows Java, which takes a certificate that is itself in the trust
// store as it is, and asks only of the peer's own certificate what it may be used for.
func (t *tlsSettings) verify(chain []*x509.Certificate, usage x509.ExtKeyUsage) error {
	trusted, leaf := t.trust.get(), chain[0]
	if slices.ContainsFunc(trusted.certificates, leaf.Equal) {
		return nil
	}
	options := x509.VerifyOptions{Roots: trusted.pool, Intermediates: x509.NewCertPool(), KeyUsages: []x509.ExtKeyUsage{x509.ExtKeyUsageAny}}
	for _, certificate := range chain[1:] {
		options.Intermediates.AddCert(certificate)
	}
	_, err := leaf.Verify(options)
	switch invalid, is := errors.AsType[x509.CertificateInvalidError](err); {
	case is && invalid.Reason == x509.Expired:
		err = fmt.Errorf("its certificate %q %s: renew it in the peer's ssl.keystore.location, or correct the clock",
			invalid.Cert.Subject, validity(invalid.Cert))
	case err != nil:
		err = fmt.Errorf("its certificate %q is not trusted (%w): add its issuer %q to %s", leaf.Subject, err, leaf.Issuer, t.trust.from.key)
	case !permits(leaf, usage):
		err = fmt.Errorf("its certificate %q may not be used on that side of a connection: "+
			"put one for both serverAuth and clientAuth in the peer's ssl.keystore.location", leaf.Subject)
	default:
		return nil
	}
	return certificateError{err}
}

func permits(c *x509.Certificate, usage x509.ExtKeyUsage) bool {
	return len(c.ExtKeyUsage)+len(c.UnknownExtKeyUsage) == 0 ||
		slices.Contains(c.ExtKeyUsage, usage) || slices.Contains(c.ExtKeyUsage, x509.ExtKeyUsageAny)
}

// validity describes a certificate that is not valid now, and is empty for any other.
func validity(c *x509.Certificate) string {
	switch now := time.Now(); {
	case now.After(c.NotAfter):
		return "expired at " + c.NotAfter.Format(time.RFC3339)
	case now.Before(c.NotBefore):
		return "is not valid until " + c.NotBefore.Format(time.RFC3339)
	}
	return ""
}

// verifyHost falls back on the common name of a certificate with no DNS name, as Java does.
func (t *tlsSettings) verifyHost(leaf *x509.Certificate, host string) error {
	named := *leaf
	if len(named.DNSNames) == 0 && net.ParseIP(host) == nil {
		named.DNSNames = []string{leaf.Subject.CommonName}
	}
	if named.VerifyHostname(host) == nil {
		return nil
	}
	names := slices.Clone(named.DNSNames)
	for _, ip := range leaf.IPAddresses {
		names = append(names, ip.String())
	}
	remedy := "or reissue the certificate"
	if key := t.in("ssl.endpoint.identification.algorithm").key; key != "" {
		remedy = "reissue the certificate, or leave " + key + " empty"
	}
	return certificateError{fmt.Errorf("its certificate %q is for %q, not for host %s: connect by one of those names, %s",
		leaf.Subject, names, host, remedy)}
}
