package transport

import (
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"net"
	"strings"
	"sync/atomic"
	"syscall"
)

// explain adds to a failed handshake's error what to change. onKey is the key that switches TLS on.
// An alert is not wrapped, so that callers do not take it for a passing network fault.
func (t *tlsSettings) explain(err error, onKey string) error {
	switch text := err.Error(); { // crypto/tls has error values for few of these
	case errors.As(err, new(certificateError)):
	case errors.As(err, new(tls.RecordHeaderError)):
		err = fmt.Errorf("the peer does not speak TLS: its security protocol must agree with %s", onKey)
	case strings.Contains(text, "didn't provide a certificate"):
		err = fmt.Errorf("it sent no certificate, which %s requires: the peer's ssl.keystore.location needs one from an issuer in %s",
			t.in("ssl.client.auth").key, t.trust.from.key)
	case isAlert(err) && strings.Contains(text, "certificate"):
		err = fmt.Errorf("the peer refused this side's certificate (%s): %s", text, t.ownCertificateRemedy())
	case isAlert(err) || strings.HasPrefix(text, "tls: "):
		err = fmt.Errorf("%s: both sides must share a version in %s and a suite in %s; if they do, %s", text,
			t.in("ssl.enabled.protocols").key, t.in("ssl.cipher.suites").key, t.ownCertificateRemedy())
	}
	if stale := errors.Join(t.keys.stale(), t.trust.stale()); stale != nil {
		err = fmt.Errorf("%w; an earlier version of a store is still in use: %w", err, stale)
	}
	return err
}

func (t *tlsSettings) ownCertificateRemedy() string {
	identities, key := t.keys.get(), t.keys.from.key
	if len(identities) == 0 {
		return "set " + key + " to a certificate that the peer trusts"
	}
	leaf := identities[0].Leaf
	if problem := validity(leaf); problem != "" {
		return fmt.Sprintf("%q in %s %s: renew it", leaf.Subject, key, problem)
	}
	return fmt.Sprintf("check that the peer's trust store holds %q, the issuer of %q in %s, and that a server is dialled by a name in its certificate",
		leaf.Issuer, leaf.Subject, key)
}

// isAlert reports whether the peer ended the connection with a TLS alert.
func isAlert(err error) bool {
	var op *net.OpError
	return errors.As(err, &op) && op.Op == "remote error"
}

func hungUp(err error) bool {
	return errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF) ||
		errors.Is(err, syscall.ECONNRESET) || errors.Is(err, syscall.EPIPE)
}

// clientConn explains the failure of a connection that has yet to carry a
// reply. Under TLS 1.3 a server judges the client's certificate only after the
// client has finished its handshake.
type clientConn struct {
	*tls.Conn
	settings *tlsSettings
	onKey    string
	answered atomic.Bool
}

func (c *clientConn) Read(b []byte) (int, error) {
	n, err := c.Conn.Read(b)
	if n > 0 {
		c.answered.Store(true)
	}
	switch {
	case err == nil || c.answered.Load():
	case isAlert(err):
		err = c.settings.explain(err, c.onKey)
	case hungUp(err):
		err = fmt.Errorf("the peer hung up after the TLS handshake (%w); if it requires a certificate, %s", err, c.settings.ownCertificateRemedy())
	}
	return n, err
}

// Write leaves a hang-up for Read to report, since the alert that says why is still unread.
func (c *clientConn) Write(b []byte) (int, error) {
	n, err := c.Conn.Write(b)
	if !c.answered.Load() && hungUp(err) {
		return len(b), nil
	}
	return n, err
}
