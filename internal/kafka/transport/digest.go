package transport

import (
	"crypto/md5"
	"crypto/rand"
	"crypto/subtle"
	"errors"
	"fmt"
	"regexp"
	"strings"
	"unicode"
)

// ZooKeeper fixes the realm and the URI of DIGEST-MD5 (RFC 2831).
const (
	digestRealm = "zk-sasl-md5"
	digestURI   = "zookeeper/" + digestRealm
)

var (
	digestNonce = regexp.MustCompile(`(?:^|,)\s*nonce="([^"\\]+)"`)
	digestQuote = strings.NewReplacer(`\`, `\\`, `"`, `\"`)
)

func logInDigest(name, password string, exchange func([]byte) ([]byte, error)) error {
	challenge, err := exchange([]byte{})
	if err != nil {
		return err
	}
	match := digestNonce.FindSubmatch(challenge)
	if match == nil {
		return errors.New("the server sent no DIGEST-MD5 challenge")
	}
	nonce, clientNonce := string(match[1]), rand.Text()
	secret := md5.Sum([]byte(latin1(name) + ":" + digestRealm + ":" + latin1(password)))
	session := md5.Sum(fmt.Appendf(nil, "%s:%s:%s", secret[:], nonce, clientNonce))
	proof := func(method string) [md5.Size]byte {
		return md5.Sum(fmt.Appendf(nil, "%x:%s:00000001:%s:auth:%x", session, nonce, clientNonce, md5.Sum([]byte(method+":"+digestURI))))
	}
	reply, err := exchange(fmt.Appendf(nil,
		`charset=utf-8,username="%s",realm="%s",nonce="%s",nc=00000001,cnonce="%s",digest-uri="%s",response=%x,qop=auth`,
		digestQuote.Replace(name), digestRealm, nonce, clientNonce, digestURI, proof("AUTHENTICATE")))
	if err != nil {
		return err
	}
	if subtle.ConstantTimeCompare(reply, fmt.Appendf(nil, "rspauth=%x", proof(""))) != 1 {
		return errors.New("the server does not know the password")
	}
	return nil
}

// latin1 recodes a text that fits ISO 8859-1, as the RFC demands even under charset=utf-8.
func latin1(text string) string {
	var narrow []byte
	for _, c := range text {
		if c > unicode.MaxLatin1 {
			return text
		}
		narrow = append(narrow, byte(c))
	}
	return string(narrow)
}
