package keystore

import (
	"bytes"
	"crypto"
	"crypto/cipher"
	"crypto/des"
	"crypto/md5"
	"crypto/sha1"
	"crypto/x509/pkix"
	"encoding/asn1"
	"encoding/binary"
	"errors"
	"fmt"
	"slices"
	"unicode/utf16"

	"github.com/youmark/pkcs8"
)

// Ways to encrypt a PKCS #8 key. Older JVMs read only the first two, so those
// are what many Kafka set-ups have.
const (
	oidMD5AndDES     = "1.2.840.113549.1.5.3"
	oidSHA1AndDESede = "1.2.840.113549.1.12.1.3"
	oidPBES2         = "1.2.840.113549.1.5.13"

	maxIterations = 5_000_000
)

var errDamagedKey = errors.New("the encrypted private key is damaged")

func decryptKey(der []byte, password string) (crypto.PrivateKey, error) {
	var info struct {
		Algorithm pkix.AlgorithmIdentifier
		Data      []byte
	}
	if _, err := asn1.Unmarshal(der, &info); err != nil || len(info.Data) == 0 || len(info.Data)%des.BlockSize != 0 {
		return nil, errDamagedKey
	}
	switch oid := info.Algorithm.Algorithm.String(); oid {
	case oidPBES2:
		return decryptPBES2(der, password)
	case oidMD5AndDES, oidSHA1AndDESede:
		return decryptPBES1(oid, info.Algorithm.Parameters.FullBytes, info.Data, password)
	default:
		return nil, fmt.Errorf("the private key is encrypted with unsupported algorithm %s: "+
			"convert it with openssl pkcs8 -topk8 -v1 PBE-SHA1-3DES", oid)
	}
}

func decryptPBES2(der []byte, password string) (key crypto.PrivateKey, err error) {
	defer func() {
		if recover() != nil { // the library does not check the lengths of IV and data
			err = errDamagedKey
		}
	}()
	if key, _, err = pkcs8.ParsePrivateKey(der, []byte(password)); err != nil {
		return nil, ErrKeyPassword
	}
	return key, nil
}

func decryptPBES1(oid string, parameters, data []byte, password string) (crypto.PrivateKey, error) {
	var p struct {
		Salt       []byte
		Iterations int
	}
	if _, err := asn1.Unmarshal(parameters, &p); err != nil || p.Iterations > maxIterations {
		return nil, errDamagedKey
	}
	var key, iv []byte
	if oid == oidMD5AndDES {
		sum := md5.Sum(append([]byte(password), p.Salt...))
		for range p.Iterations - 1 {
			sum = md5.Sum(sum[:])
		}
		key, iv = bytes.Repeat(sum[:8], 3), sum[8:] // triple DES under one key is DES
	} else {
		key, iv = derivePKCS12(1, password, p.Salt, p.Iterations, 24), derivePKCS12(2, password, p.Salt, p.Iterations, 8)
	}
	block, err := des.NewTripleDESCipher(key)
	if err != nil {
		return nil, err
	}
	plain := make([]byte, len(data))
	cipher.NewCBCDecrypter(block, iv).CryptBlocks(plain, data)
	private, err := parseKey(plain[:max(0, len(plain)-int(plain[len(plain)-1]))])
	if err != nil {
		return nil, ErrKeyPassword
	}
	return private, nil
}

// derivePKCS12 is the function of RFC 7292, appendix B.2, with SHA-1.
func derivePKCS12(purpose byte, password string, salt []byte, iterations, size int) []byte {
	const v = sha1.BlockSize
	fill := func(b []byte) []byte { return bytes.Repeat(b, v)[:(len(b)+v-1)/v*v] }
	var wide, out []byte
	for _, unit := range utf16.Encode([]rune(password + "\x00")) {
		wide = binary.BigEndian.AppendUint16(wide, unit)
	}
	input := slices.Concat(fill(salt), fill(wide))
	for len(out) < size {
		sum := sha1.Sum(slices.Concat(fill([]byte{purpose}), input))
		for range iterations - 1 {
			sum = sha1.Sum(sum[:])
		}
		out = append(out, sum[:]...)
		addend := fill(sum[:])
		for block := range slices.Chunk(input, v) {
			for i, carry := v-1, 1; i >= 0; i-- {
				carry += int(block[i]) + int(addend[i])
				block[i], carry = byte(carry), carry>>8
			}
		}
	}
	return out[:size]
}
