package transport

import (
	"crypto/tls"
	"crypto/x509"
	"errors"
	"os"
	"slices"
	"strings"
	"sync"
	"time"

	"kraftbridge/internal/kafka/transport/keystore"
)

// store is the content of a key or trust store. One in a file is read again
// when the file changes, so that a rotated certificate needs no restart.
type store[T any] struct {
	from   setting // the key that names the file or holds the text
	path   string  // "" unless it is a file
	decode func(data []byte) (T, error)

	mu      sync.Mutex
	content T
	read    os.FileInfo // of the file when it was last read
	problem error       // why content is older than the file
}

// get keeps the last good content while the file is missing or half written.
func (s *store[T]) get() T {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.path != "" {
		s.problem = s.refresh()
	}
	return s.content
}

func (s *store[T]) refresh() error {
	info, err := os.Stat(s.path)
	if err != nil {
		return s.from.errorf("%w", err)
	}
	if s.read != nil && os.SameFile(info, s.read) && info.Size() == s.read.Size() && info.ModTime().Equal(s.read.ModTime()) {
		return s.problem
	}
	data, err := readFile(s.path)
	if err != nil {
		s.read = nil // a chmod changes nothing that is compared above
		return s.from.errorf("%w", err)
	}
	s.read = info
	content, err := s.decode(data)
	if err == nil {
		s.content = content
	}
	return err
}

// stale says why the file's present content is not in use, if it is not.
func (s *store[T]) stale() error {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.problem
}

// open fills the store from the file that its kind's location names, or from inline text, or leaves it empty.
func (s *store[T]) open(in scope, kind string, inline setting, text string) (err error) {
	location, format := in("ssl."+kind+".location"), in("ssl."+kind+".type")
	if !slices.Contains([]string{"JKS", "PKCS12", "PEM"}, strings.ToUpper(format.or("JKS"))) {
		return format.errorf("%s is not supported: use JKS, PKCS12 or PEM", format.quote())
	}
	s.from, s.path = location, location.value()
	switch {
	case s.path != "" && inline.value() != "":
		return inline.errorf("set either this or %s, not both", location.key)
	case s.path != "":
		return s.refresh()
	case inline.value() != "":
		s.from = inline
		s.content, err = s.decode([]byte(text))
	}
	return err
}

func openKeyStore(in scope) (*store[[]tls.Certificate], error) {
	storePassword, keyPassword := in("ssl.keystore.password"), in("ssl.key.password")
	s := &store[[]tls.Certificate]{}
	s.decode = func(data []byte) ([]tls.Certificate, error) {
		identities, err := keystore.Identities(data, storePassword.value(), keyPassword.or(storePassword.value()))
		switch {
		case errors.Is(err, keystore.ErrStorePassword):
			err = storePassword.errorf("cannot open %s: %w", s.from.key, err)
		case errors.Is(err, keystore.ErrKeyPassword):
			err = keyPassword.errorf("cannot open %s: %w", s.from.key, err)
		case err != nil:
			err = s.from.errorf("%w", err)
		}
		return identities, err
	}
	key, chain := in("ssl.keystore.key"), in("ssl.keystore.certificate.chain")
	if (key.value() == "") != (chain.value() == "") {
		return nil, key.errorf("set both this and %s, or neither", chain.key)
	}
	return s, s.open(in, "keystore", key, key.value()+"\n"+chain.value())
}

// anchors is a trust store's content. A nil pool means the system's roots.
type anchors struct {
	certificates []*x509.Certificate
	pool         *x509.CertPool
}

// newAnchors drops what Java does not check in a trusted certificate: its dates, and extensions that it does not know.
func newAnchors(certificates []*x509.Certificate) anchors {
	a := anchors{certificates, x509.NewCertPool()}
	for _, certificate := range certificates {
		anchor := *certificate
		anchor.NotBefore, anchor.NotAfter = time.Time{}, time.Date(9999, time.December, 31, 0, 0, 0, 0, time.UTC)
		anchor.UnhandledCriticalExtensions = nil
		a.pool.AddCert(&anchor)
	}
	return a
}

// jvmTrustStore gives the system property that stands in for each key when no trust store is configured.
// Kafka and ZooKeeper take no key store from the JVM in this way.
var jvmTrustStore = map[string]string{
	"ssl.truststore.location": "javax.net.ssl.trustStore",
	"ssl.truststore.password": "javax.net.ssl.trustStorePassword",
	"ssl.truststore.type":     "javax.net.ssl.trustStoreType",
}

func openTrustStore(in scope) (*store[anchors], error) {
	inline := in("ssl.truststore.certificates")
	if inline.value() == "" && in("ssl.truststore.location").value() == "" {
		jvm := func(name string) setting { return setting{javaProperties(), jvmTrustStore[name]} }
		location := jvm("ssl.truststore.location")
		if location.value() == "NONE" {
			return &store[anchors]{from: location, content: newAnchors(nil)}, nil
		}
		// If there is no such file Java opens its default roots, which takes their password or none.
		_, err := os.Stat(location.value())
		if location.value() != "" && (!errors.Is(err, os.ErrNotExist) || jvm("ssl.truststore.password").or("changeit") != "changeit") {
			in = jvm
		}
	}
	password := in("ssl.truststore.password")
	s := &store[anchors]{}
	s.decode = func(data []byte) (anchors, error) {
		certificates, err := keystore.Trusted(data, password.value())
		if errors.Is(err, keystore.ErrStorePassword) {
			return anchors{}, password.errorf("cannot open %s: %w", s.from.key, err)
		} else if err != nil {
			return anchors{}, s.from.errorf("%w", err)
		}
		return newAnchors(certificates), nil
	}
	return s, s.open(in, "truststore", inline, inline.value())
}
