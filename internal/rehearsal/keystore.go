package rehearsal

import (
	"errors"
	"os"

	"kraftbridge/testenv/secure"
)

const (
	keystoreLocationKey = "listener.name.tls.ssl.keystore.location"
	keystorePasswordKey = "listener.name.tls.ssl.keystore.password"
)

// newKeystore has an issuer and a password of its own. All have the same names, as Kafka demands of a replacement.
func newKeystore(dir string) (secure.Stores, error) {
	authority, err := secure.NewAuthority(dir, "issuer")
	if err := errors.Join(err, os.MkdirAll(dir, 0o700)); err != nil {
		return secure.Stores{}, err
	}
	return authority.Issue(secure.Request{Name: "broker"}, secure.PKCS12)
}
