package keystore

import (
	"bytes"
	"os"
	"testing"

	"github.com/stretchr/testify/require"
	"software.sslmate.com/src/go-pkcs12"
)

func read(t testing.TB, name string) []byte {
	data, err := os.ReadFile("testdata/" + name)
	require.NoError(t, err)
	return data
}

func TestKeyStoresFromKeytoolAndOpenSSL(t *testing.T) {
	for name, wrong := range map[string]error{
		"keytool.jks": ErrStorePassword, "keytool.p12": ErrStorePassword, "openssl.p12": ErrStorePassword,
		"3des.pem": ErrKeyPassword, "des.pem": ErrKeyPassword, "aes.pem": ErrKeyPassword,
	} {
		t.Run(name, func(t *testing.T) {
			data := read(t, name)
			identities, err := Identities(data, "store-pass", "key-pass")
			require.NoError(t, err)
			require.Len(t, identities, 1)
			require.Equal(t, "node", identities[0].Leaf.Subject.CommonName)
			require.Len(t, identities[0].Certificate, 2, "the leaf and its issuer, once each")
			require.Equal(t, identities[0].Leaf.Raw, identities[0].Certificate[0])

			_, err = Identities(data, "guess", "guess")
			require.ErrorIs(t, err, wrong)
			_, err = Identities(data[:len(data)/3], "store-pass", "key-pass")
			require.Error(t, err)
		})
	}
}

func TestPEMWithOddSpacing(t *testing.T) {
	for _, lineEnd := range []string{"\r\n", " ", ""} {
		data := append([]byte("\ufeff"), bytes.ReplaceAll(read(t, "3des.pem"), []byte("\n"), []byte(lineEnd))...)
		_, err := Identities(data, "", "key-pass")
		require.NoError(t, err, "%q", lineEnd)
	}
}

func TestTrustStores(t *testing.T) {
	for _, c := range []struct{ name, password string }{
		{"ca.pem", ""}, {"trust.p12", "store-pass"}, {"keytool.p12", "store-pass"}, {"keytool.jks", "store-pass"}, {"keytool.jks", ""},
	} {
		certificates, err := Trusted(read(t, c.name), c.password)
		require.NoError(t, err, c.name)
		var subjects []string
		for _, certificate := range certificates {
			subjects = append(subjects, certificate.Subject.CommonName)
		}
		require.Contains(t, subjects, "ca", c.name)
	}
	_, err := Trusted(read(t, "trust.p12"), "guess")
	require.ErrorIs(t, err, ErrStorePassword)
	_, err = Trusted(read(t, "README.md"), "")
	require.ErrorIs(t, err, errFormat)
}

func FuzzPEM(f *testing.F) {
	f.Add(read(f, "3des.pem"))
	f.Add(read(f, "des.pem"))
	f.Fuzz(func(t *testing.T, data []byte) {
		if identities, err := Identities(append([]byte(" "), data...), "", "key-pass"); err == nil {
			require.NotNil(t, identities[0].Leaf)
		}
	})
}

func TestPKCS12FromAnotherWriter(t *testing.T) {
	identities, err := Identities(read(t, "keytool.p12"), "store-pass", "store-pass")
	require.NoError(t, err)
	for name, c := range map[string]struct {
		encoder  *pkcs12.Encoder
		password string
	}{
		"PBMAC1": {pkcs12.Modern2026, "store-pass"}, "beyond ASCII": {pkcs12.Modern2023, "пароль"}, "triple DES": {pkcs12.LegacyDES, "пароль"},
		"an empty password": {pkcs12.LegacyRC2, ""}, "no protection": {pkcs12.Passwordless, ""},
	} {
		data, err := c.encoder.Encode(identities[0].PrivateKey, identities[0].Leaf, nil, c.password)
		require.NoError(t, err, name)
		got, err := Identities(data, c.password, c.password)
		require.NoError(t, err, name)
		require.Equal(t, identities[0].Leaf, got[0].Leaf, name)
	}
}

func FuzzStore(f *testing.F) {
	for _, name := range []string{"keytool.jks", "keytool.p12", "openssl.p12"} {
		f.Add(read(f, name), "store-pass")
		f.Add(read(f, name), "")
	}
	f.Fuzz(func(t *testing.T, data []byte, password string) {
		if identities, err := Identities(data, password, "key-pass"); err == nil {
			require.NotNil(t, identities[0].Leaf)
		}
		if certificates, err := Trusted(data, password); err == nil {
			require.NotEmpty(t, certificates)
		}
	})
}
