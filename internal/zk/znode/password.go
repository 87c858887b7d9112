package znode

import (
	"bytes"
	"cmp"
	"crypto/aes"
	"crypto/cipher"
	"crypto/pbkdf2"
	"crypto/sha1"
	"crypto/sha256"
	"crypto/sha512"
	"encoding/base64"
	"errors"
	"fmt"
	"hash"
	"io"
	"math"
	"slices"
	"strings"
	"unicode/utf16"
	"unicode/utf8"
)

var passwordSuffixes = []string{
	"sasl.jaas.config", "ssl.key.password", "ssl.keystore.password", "ssl.keystore.key",
	"ssl.keystore.certificate.chain", "ssl.truststore.password", "ssl.truststore.certificates",
}

// IsPassword reports whether ZooKeeper holds this broker config encrypted.
func IsPassword(key string) bool {
	return slices.ContainsFunc(passwordSuffixes, func(suffix string) bool { return strings.HasSuffix(key, suffix) })
}

const (
	cipherCBC = "AES/CBC/PKCS5Padding"
	// maxIterations keeps a damaged value from stalling the reader.
	maxIterations = 2_000_000
	saltBytes     = 256
	gcmNonceBytes = 12
	gcmTagBits    = 128
)

var keyFactories = map[string]func() hash.Hash{
	"PBKDF2WITHHMACSHA1": sha1.New, "PBKDF2WITHHMACSHA224": sha256.New224, "PBKDF2WITHHMACSHA256": sha256.New,
	"PBKDF2WITHHMACSHA384": sha512.New384, "PBKDF2WITHHMACSHA512": sha512.New,
}

// Encoder is one broker's password.encoder settings.
type Encoder struct {
	secret, cipher, keyFactory string
	iterations, keyBits        int
}

// NewEncoder returns Kafka's default settings with that secret and, unless it is empty, that cipher.
func NewEncoder(secret, cipherAlgorithm string) Encoder {
	return Encoder{secret, cmp.Or(cipherAlgorithm, cipherCBC), "PBKDF2WithHmacSHA512", 4096, 128}
}

func (e Encoder) gcm() bool { return strings.HasPrefix(strings.ToUpper(e.cipher), "AES/GCM/") }

func (e Encoder) block(salt []byte) (cipher.Block, error) {
	digest := keyFactories[strings.ToUpper(e.keyFactory)]
	if digest == nil {
		return nil, fmt.Errorf("the key factory %.40q is not supported", e.keyFactory)
	}
	if !e.gcm() && !strings.EqualFold(e.cipher, cipherCBC) {
		return nil, fmt.Errorf("the cipher %.40q is not supported", e.cipher)
	}
	key, err := pbkdf2.Key(digest, e.secret, salt, e.iterations, e.keyBits/8)
	if err != nil {
		return nil, err
	}
	return aes.NewCipher(key)
}

// Encrypt gives the value that ZooKeeper holds for a password.
func (e Encoder) Encrypt(password string, random io.Reader) (string, error) {
	noise := make([]byte, saltBytes+aes.BlockSize)
	if _, err := io.ReadFull(random, noise); err != nil {
		return "", fmt.Errorf("draw a salt: %w", err)
	}
	salt, iv, tag := noise[:saltBytes], noise[saltBytes:], ""
	block, err := e.block(salt)
	if err != nil {
		return "", err
	}
	sealed := []byte(password)
	if e.gcm() {
		aead, err := cipher.NewGCM(block)
		if err != nil {
			return "", err
		}
		iv, tag = iv[:gcmNonceBytes], fmt.Sprintf(",authenticationTagLength:%d", gcmTagBits)
		sealed = aead.Seal(nil, iv, sealed, nil)
	} else {
		padding := aes.BlockSize - len(sealed)%aes.BlockSize
		sealed = append(sealed, bytes.Repeat([]byte{byte(padding)}, padding)...)
		cipher.NewCBCEncrypter(block, iv).CryptBlocks(sealed, sealed)
	}
	encode := base64.StdEncoding.EncodeToString
	return fmt.Sprintf("keyFactoryAlgorithm:%s,cipherAlgorithm:%s,keyLength:%d,salt:%s,iterations:%d,encryptedPassword:%s,passwordLength:%d,initializationVector:%s%s",
		e.keyFactory, e.cipher, e.keyBits, encode(salt), e.iterations, encode(sealed), javaLength(password), encode(iv), tag), nil
}

// Decrypt tries each secret on a stored password. It also returns the settings
// that encrypted it, which its broker is known to read.
func Decrypt(stored string, secrets []string) (string, Encoder, error) {
	f := fields{values: map[string]string{}}
	for pair := range strings.SplitSeq(stored, ",") {
		if colon := strings.LastIndexByte(pair, ':'); colon >= 0 {
			f.values[strings.TrimSpace(pair[:colon])] = strings.TrimSpace(pair[colon+1:])
		}
	}
	sealed, salt, iv := f.bytes("encryptedPassword"), f.bytes("salt"), f.bytes("initializationVector")
	length := f.number("passwordLength", 0, math.MaxInt32)
	e := Encoder{"", f.values["cipherAlgorithm"], f.values["keyFactoryAlgorithm"], f.number("iterations", 1, maxIterations), f.number("keyLength", 128, 256)}
	tagBits := 0
	if e.gcm() {
		tagBits = f.number("authenticationTagLength", 96, gcmTagBits)
	}
	if f.err != nil {
		return "", Encoder{}, fmt.Errorf("it is not an encrypted value: %w", f.err)
	}
	for _, e.secret = range secrets {
		block, err := e.block(salt)
		if err != nil {
			return "", Encoder{}, err
		}
		if plain, ok := open(block, iv, sealed, tagBits); ok && utf8.Valid(plain) && javaLength(string(plain)) == length {
			return string(plain), e, nil
		}
	}
	if len(secrets) == 0 {
		return "", Encoder{}, errors.New("no password.encoder.secret was given")
	}
	return "", Encoder{}, errors.New("the password.encoder.secret that was given does not decrypt it")
}

// open uses GCM if there is a tag, and CBC otherwise.
func open(block cipher.Block, iv, sealed []byte, tagBits int) (plain []byte, ok bool) {
	if tagBits > 0 {
		aead, err := cipher.NewGCMWithTagSize(block, tagBits/8)
		if len(iv) != gcmNonceBytes {
			aead, err = cipher.NewGCMWithNonceSize(block, len(iv))
		}
		if err == nil {
			plain, err = aead.Open(nil, iv, sealed, nil)
		}
		return plain, err == nil
	}
	if len(iv) != aes.BlockSize || len(sealed) == 0 || len(sealed)%aes.BlockSize != 0 {
		return nil, false
	}
	plain = make([]byte, len(sealed))
	cipher.NewCBCDecrypter(block, iv).CryptBlocks(plain, sealed)
	padding := plain[len(plain)-1]
	plain, ok = bytes.CutSuffix(plain, bytes.Repeat([]byte{padding}, int(padding)))
	return plain, ok && 0 < padding && padding <= aes.BlockSize
}

func javaLength(text string) int { return len(utf16.Encode([]rune(text))) }
