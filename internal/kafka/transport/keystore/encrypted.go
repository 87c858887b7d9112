package keystore

import (
	"bytes"
	"cmp"
	"crypto"
	"crypto/aes"
	"crypto/cipher"
	"crypto/des"
	"crypto/md5"
	"crypto/pbkdf2"
	"crypto/sha1"
	"crypto/sha256"
	"crypto/sha512"
	"crypto/x509/pkix"
	"encoding/asn1"
	"encoding/binary"
	"errors"
	"fmt"
	"hash"
	"slices"
	"unicode/utf16"
)

// Ways to encrypt under a password. Older JVMs read only those before PBES2, so they are what many Kafka set-ups have.
const (
	oidMD5AndDES     = "1.2.840.113549.1.5.3"
	oidSHA1AndDESede = "1.2.840.113549.1.12.1.3"
	oidSHA1AndRC2    = "1.2.840.113549.1.12.1.5"
	oidSHA1AndRC2x40 = "1.2.840.113549.1.12.1.6"
	oidPBES2         = "1.2.840.113549.1.5.13"
	oidPBKDF2        = "1.2.840.113549.1.5.12"

	maxIterations = 5_000_000
	maxKeyBytes   = sha512.Size
)

// hashes has each function under the identifiers of its digest and of its HMAC.
var hashes = map[string]func() hash.Hash{
	"1.3.14.3.2.26": sha1.New, "1.2.840.113549.2.7": sha1.New,
	"2.16.840.1.101.3.4.2.4": sha256.New224, "1.2.840.113549.2.8": sha256.New224,
	"2.16.840.1.101.3.4.2.1": sha256.New, "1.2.840.113549.2.9": sha256.New,
	"2.16.840.1.101.3.4.2.2": sha512.New384, "1.2.840.113549.2.10": sha512.New384,
	"2.16.840.1.101.3.4.2.3": sha512.New, "1.2.840.113549.2.11": sha512.New,
	"2.16.840.1.101.3.4.2.5": sha512.New512_224, "1.2.840.113549.2.12": sha512.New512_224,
	"2.16.840.1.101.3.4.2.6": sha512.New512_256, "1.2.840.113549.2.13": sha512.New512_256,
}

// ciphers are those of PBES2, all in CBC mode.
var ciphers = map[string]struct {
	keyBytes int
	open     func(key []byte) (cipher.Block, error)
}{
	"2.16.840.1.101.3.4.1.2": {16, aes.NewCipher}, "2.16.840.1.101.3.4.1.22": {24, aes.NewCipher},
	"2.16.840.1.101.3.4.1.42": {32, aes.NewCipher}, "1.2.840.113549.3.7": {24, des.NewTripleDESCipher},
}

var (
	errDamaged     = errors.New("the store is damaged")
	errUndecrypted = errors.New("the password does not decrypt it")
)

func unsupported(algorithm pkix.AlgorithmIdentifier) error {
	return fmt.Errorf("it is protected with unsupported algorithm %s: convert a PEM key with openssl pkcs8 -topk8 -v1 PBE-SHA1-3DES, "+
		"and another store with keytool -importkeystore", algorithm.Algorithm)
}

func unmarshal(der []byte, into any) error {
	if _, err := asn1.Unmarshal(der, into); err != nil {
		return errDamaged
	}
	return nil
}

// encryptedKey is PKCS #8's EncryptedPrivateKeyInfo.
type encryptedKey struct {
	Algorithm pkix.AlgorithmIdentifier
	Data      []byte
}

func decryptKey(der []byte, password string) (crypto.PrivateKey, error) {
	var info encryptedKey
	if err := unmarshal(der, &info); err != nil {
		return nil, err
	}
	plain, err := decrypt(info.Algorithm, info.Data, password)
	if errors.Is(err, errUndecrypted) {
		return nil, ErrKeyPassword
	} else if err != nil {
		return nil, err
	}
	return parseKey(plain)
}

// spellings adds the other form that the empty password has in PKCS12: without its terminator, written here as NUL.
func spellings(password string) []string {
	if password == "" {
		return []string{"", "\x00"}
	}
	return []string{password}
}

// decrypt returns the ASN.1 value that data holds.
func decrypt(algorithm pkix.AlgorithmIdentifier, data []byte, password string) ([]byte, error) {
	derive := derivePBES1
	if algorithm.Algorithm.String() == oidPBES2 {
		derive = derivePBES2
	}
	for _, password := range spellings(password) {
		block, iv, err := derive(algorithm, password)
		if err != nil {
			return nil, err
		}
		if len(iv) != block.BlockSize() || len(data) == 0 || len(data)%len(iv) != 0 {
			return nil, errDamaged
		}
		plain := make([]byte, len(data))
		cipher.NewCBCDecrypter(block, iv).CryptBlocks(plain, data)
		var value asn1.RawValue
		padding, err := asn1.Unmarshal(plain, &value)
		if n := len(padding); err == nil && n > 0 && bytes.Count(padding, []byte{byte(n)}) == n {
			return value.FullBytes, nil
		}
	}
	return nil, errUndecrypted
}

func derivePBES1(algorithm pkix.AlgorithmIdentifier, password string) (block cipher.Block, iv []byte, err error) {
	var p struct {
		Salt       []byte
		Iterations int
	}
	if unmarshal(algorithm.Parameters.FullBytes, &p) != nil || p.Iterations > maxIterations {
		return nil, nil, unsupported(algorithm)
	}
	derive := func(purpose byte, size int) []byte {
		return derivePKCS12(sha1.New, purpose, password, p.Salt, p.Iterations, size)
	}
	switch algorithm.Algorithm.String() {
	case oidMD5AndDES:
		sum := md5.Sum(append([]byte(password), p.Salt...))
		for range p.Iterations - 1 {
			sum = md5.Sum(sum[:])
		}
		block, err = des.NewTripleDESCipher(bytes.Repeat(sum[:8], 3)) // triple DES under one key is DES
		return block, sum[8:], err
	case oidSHA1AndDESede:
		block, err = des.NewTripleDESCipher(derive(purposeKey, 24))
	case oidSHA1AndRC2:
		block = newRC2(derive(purposeKey, 16))
	case oidSHA1AndRC2x40:
		block = newRC2(derive(purposeKey, 5))
	default:
		return nil, nil, unsupported(algorithm)
	}
	return block, derive(purposeIV, 8), err
}

// scheme is the parameters of PBES2 and of PBMAC1: how the key is derived, and what is done with it.
type scheme struct{ Derivation, Use pkix.AlgorithmIdentifier }

func derivePBES2(algorithm pkix.AlgorithmIdentifier, password string) (cipher.Block, []byte, error) {
	var s scheme
	if err := unmarshal(algorithm.Parameters.FullBytes, &s); err != nil {
		return nil, nil, err
	}
	kind, ok := ciphers[s.Use.Algorithm.String()]
	if !ok {
		return nil, nil, unsupported(s.Use)
	}
	key, err := s.key(password, kind.keyBytes)
	if err != nil {
		return nil, nil, err
	}
	block, err := kind.open(key)
	return block, s.Use.Parameters.Bytes, err
}

// key has size bytes, or as many as the scheme says if size is 0.
func (s scheme) key(password string, size int) ([]byte, error) {
	var p struct {
		Salt       []byte
		Iterations int
		Size       int                      `asn1:"optional"`
		Function   pkix.AlgorithmIdentifier `asn1:"optional"`
	}
	if s.Derivation.Algorithm.String() != oidPBKDF2 {
		return nil, unsupported(s.Derivation)
	}
	if unmarshal(s.Derivation.Parameters.FullBytes, &p) != nil || p.Iterations > maxIterations || p.Size > maxKeyBytes {
		return nil, errDamaged
	}
	function := sha1.New
	if p.Function.Algorithm != nil {
		if function = hashes[p.Function.Algorithm.String()]; function == nil {
			return nil, unsupported(p.Function)
		}
	}
	return pbkdf2.Key(function, password, p.Salt, p.Iterations, cmp.Or(size, p.Size))
}

// wide spells text as Java holds it.
func wide(text string) (out []byte) {
	for _, unit := range utf16.Encode([]rune(text)) {
		out = binary.BigEndian.AppendUint16(out, unit)
	}
	return out
}

// What derivePKCS12 derives.
const (
	purposeKey = 1
	purposeIV  = 2
	purposeMAC = 3
)

// derivePKCS12 is the function of RFC 7292, appendix B.2.
func derivePKCS12(function func() hash.Hash, purpose byte, password string, salt []byte, iterations, size int) (out []byte) {
	h := function()
	v := h.BlockSize()
	fill := func(b []byte) []byte { return bytes.Repeat(b, v)[:(len(b)+v-1)/v*v] }
	input := fill(salt)
	if password != "\x00" {
		input = slices.Concat(input, fill(wide(password+"\x00")))
	}
	for len(out) < size {
		sum := slices.Concat(fill([]byte{purpose}), input)
		for range max(1, iterations) {
			h.Reset()
			h.Write(sum)
			sum = h.Sum(sum[:0])
		}
		out = append(out, sum...)
		addend := fill(sum)
		for block := range slices.Chunk(input, v) {
			for i, carry := v-1, 1; i >= 0; i-- {
				carry += int(block[i]) + int(addend[i])
				block[i], carry = byte(carry), carry>>8
			}
		}
	}
	return out[:size]
}
