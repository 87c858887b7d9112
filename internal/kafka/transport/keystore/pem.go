package keystore

import (
	"crypto"
	"crypto/tls"
	"crypto/x509"
	"encoding/base64"
	"errors"
	"fmt"
	"regexp"
	"strings"
)

// pemBlock needs no line breaks, which a properties file's continuation lines lose.
var pemBlock = regexp.MustCompile(`(?s)-----BEGIN\s*([A-Z0-9 ]+?)\s*-----(.*?)-----END`)

func decodeBase64(text []byte) ([]byte, error) {
	return base64.StdEncoding.DecodeString(strings.Join(strings.Fields(string(text)), ""))
}

func pemCertificates(data []byte) ([]*x509.Certificate, error) {
	var certificates []*x509.Certificate
	for _, block := range pemBlock.FindAllSubmatch(data, -1) {
		if string(block[1]) != "CERTIFICATE" {
			continue
		}
		var certificate *x509.Certificate
		der, err := decodeBase64(block[2])
		if err == nil {
			certificate, err = x509.ParseCertificate(der)
		}
		if err != nil {
			return nil, fmt.Errorf("certificate %d: %w", len(certificates)+1, err)
		}
		certificates = append(certificates, certificate)
	}
	return certificates, nil
}

func pemIdentities(data []byte, password string) ([]tls.Certificate, error) {
	key, err := pemKey(data, password)
	if err != nil {
		return nil, err
	}
	certificates, err := pemCertificates(data)
	if err != nil {
		return nil, err
	}
	identity, err := newIdentity(key, certificates)
	return []tls.Certificate{identity}, err
}

func pemKey(data []byte, password string) (crypto.PrivateKey, error) {
	for _, block := range pemBlock.FindAllSubmatch(data, -1) {
		label := string(block[1])
		if !strings.HasSuffix(label, "PRIVATE KEY") {
			continue
		}
		der, err := decodeBase64(block[2])
		if err != nil {
			return nil, errors.New("the private key is damaged or not in PKCS #8 form: convert it with openssl pkcs8 -topk8")
		}
		if label == "ENCRYPTED PRIVATE KEY" {
			return decryptKey(der, password)
		}
		return parseKey(der)
	}
	return nil, errors.New("the PEM text holds no private key")
}

func parseKey(der []byte) (crypto.PrivateKey, error) {
	if key, err := x509.ParsePKCS8PrivateKey(der); err == nil {
		return key, nil
	}
	if key, err := x509.ParsePKCS1PrivateKey(der); err == nil {
		return key, nil
	}
	if key, err := x509.ParseECPrivateKey(der); err == nil {
		return key, nil
	}
	return nil, errors.New("the private key is damaged, or not an RSA, ECDSA or Ed25519 key")
}
