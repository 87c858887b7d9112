package keystore

import (
	"bytes"
	"crypto"
	"crypto/hmac"
	"crypto/x509/pkix"
	"encoding/asn1"
	"errors"
	"slices"
)

const (
	oidData          = "1.2.840.113549.1.7.1"
	oidEncryptedData = "1.2.840.113549.1.7.6"
	oidPBMAC1        = "1.2.840.113549.1.5.14"

	oidKeyBag          = "1.2.840.113549.1.12.10.1.1"
	oidEncryptedKeyBag = "1.2.840.113549.1.12.10.1.2"
	oidCertificateBag  = "1.2.840.113549.1.12.10.1.3"

	oidKeyID       = "1.2.840.113549.1.9.21"
	oidJavaTrusted = "2.16.840.1.113894.746875.1.1"
)

// typed is the shape of a ContentInfo, a SafeBag and a CertBag (RFC 7292).
type typed struct {
	Type       asn1.ObjectIdentifier
	Value      asn1.RawValue `asn1:"tag:0,explicit"`
	Attributes []struct {
		Type   asn1.ObjectIdentifier
		Values asn1.RawValue
	} `asn1:"set,optional"`
}

func (t typed) attribute(oid string) []byte {
	for _, a := range t.Attributes {
		if a.Type.String() == oid {
			return a.Values.FullBytes
		}
	}
	return nil
}

func (t typed) octets() (data []byte, err error) {
	err = unmarshal(t.Value.Bytes, &data)
	return data, err
}

type pkcs12MAC struct {
	Digest struct {
		Algorithm pkix.AlgorithmIdentifier
		Sum       []byte
	}
	Salt       []byte
	Iterations int `asn1:"optional"`
}

// readPKCS12 follows Java: the MAC is optional, and without a password it is
// not checked, and what cannot be decrypted is left out.
func readPKCS12(data []byte, password string) (contents, error) {
	var file struct {
		Version int
		Safe    typed
		MAC     asn1.RawValue `asn1:"optional"`
	}
	if unmarshal(data, &file) != nil || file.Safe.Type.String() != oidData {
		return contents{}, errFormat
	}
	safe, err := file.Safe.octets()
	if err == nil && password != "" && file.MAC.FullBytes != nil {
		err = checkMAC(file.MAC.FullBytes, safe, password)
	}
	var parts, bags []typed
	if err == nil {
		err = unmarshal(safe, &parts)
	}
	if err != nil {
		return contents{}, err
	}
	locked := false
	for _, part := range parts {
		found, err := readBags(part, password)
		switch {
		case errors.Is(err, errUndecrypted):
			locked = true
		case err != nil:
			return contents{}, err
		}
		bags = append(bags, found...)
	}
	c, err := sortBags(bags, password)
	if locked && (password != "" || len(c.certificates) == 0) {
		err = ErrStorePassword
	}
	return c, err
}

func checkMAC(der, safe []byte, password string) error {
	var m pkcs12MAC
	if unmarshal(der, &m) != nil || m.Iterations > maxIterations {
		return errDamaged
	}
	var key []byte
	algorithm := m.Digest.Algorithm
	if algorithm.Algorithm.String() == oidPBMAC1 {
		var s scheme
		err := unmarshal(algorithm.Parameters.FullBytes, &s)
		if err == nil {
			key, err = s.key(password, 0)
		}
		if err != nil {
			return err
		}
		algorithm = s.Use
	}
	function := hashes[algorithm.Algorithm.String()]
	if function == nil {
		return unsupported(algorithm)
	}
	if key == nil {
		key = derivePKCS12(function, purposeMAC, password, m.Salt, m.Iterations, function().Size())
	}
	mac := hmac.New(function, key)
	if mac.Write(safe); !hmac.Equal(mac.Sum(nil), m.Digest.Sum) {
		return ErrStorePassword
	}
	return nil
}

func readBags(part typed, password string) (bags []typed, err error) {
	var plain []byte
	switch part.Type.String() {
	case oidData:
		plain, err = part.octets()
	case oidEncryptedData:
		var encrypted struct {
			Version int
			Content struct {
				Type      asn1.ObjectIdentifier
				Algorithm pkix.AlgorithmIdentifier
				Data      []byte `asn1:"tag:0"`
			}
		}
		if err = unmarshal(part.Value.Bytes, &encrypted); err == nil {
			plain, err = decrypt(encrypted.Content.Algorithm, encrypted.Content.Data, password)
		}
	default:
		err = errors.New("only PKCS12 stores under a password are supported")
	}
	if err == nil {
		err = unmarshal(plain, &bags)
	}
	return bags, err
}

// sortBags passes over secret keys and revocation lists.
func sortBags(bags []typed, storePassword string) (c contents, err error) {
	var ids [][]byte // of c.certificates
	for _, bag := range bags {
		if bag.Type.String() != oidCertificateBag {
			continue
		}
		var certificate typed
		var der []byte
		if err = unmarshal(bag.Value.Bytes, &certificate); err == nil {
			der, err = certificate.octets()
		}
		if err != nil {
			return c, err
		}
		c.certificates, ids = append(c.certificates, der), append(ids, bag.attribute(oidKeyID))
		if bag.attribute(oidJavaTrusted) != nil {
			c.trusted = append(c.trusted, der)
		}
	}
	for _, bag := range bags {
		entry := keyEntry{}
		switch bag.Type.String() {
		case oidKeyBag:
			entry.open = func(string) (crypto.PrivateKey, error) { return parseKey(bag.Value.Bytes) }
		case oidEncryptedKeyBag:
			entry.open = func(password string) (crypto.PrivateKey, error) {
				key, err := decryptKey(bag.Value.Bytes, password)
				if errors.Is(err, ErrKeyPassword) && password != storePassword {
					return decryptKey(bag.Value.Bytes, storePassword) // keytool ignores a key password for this format
				}
				return key, err
			}
		default:
			continue
		}
		// A key with no id has the first certificate with none.
		if at := slices.IndexFunc(ids, func(id []byte) bool { return bytes.Equal(id, bag.attribute(oidKeyID)) }); at >= 0 {
			entry.chain = [][]byte{c.certificates[at]}
		}
		c.keys = append(c.keys, entry)
	}
	return c, nil
}
