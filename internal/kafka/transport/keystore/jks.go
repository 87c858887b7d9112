package keystore

import (
	"crypto"
	"crypto/sha1"
	"crypto/subtle"
	"fmt"
	"slices"

	"github.com/twmb/franz-go/pkg/kbin"
)

// The kinds of entry in a JKS store.
const (
	jksKey     = 1
	jksTrusted = 2
)

// readJKS skips the integrity check when there is no password, as Java does.
func readJKS(data []byte, password string) (c contents, err error) {
	r := kbin.Reader{Src: data[len(jksMagic):]}
	text := func() string { return string(r.Span(int(r.Uint16()))) }
	version := r.Int32()
	certificate := func() []byte {
		if version > 1 {
			text() // its type
		}
		return r.Bytes()
	}
	for n := r.Int32(); n > 0 && r.Ok(); n-- {
		kind, alias, _ := r.Int32(), text(), r.Int64()
		switch kind {
		case jksKey:
			protected := r.Bytes()
			entry := keyEntry{open: func(password string) (crypto.PrivateKey, error) {
				key, err := recoverJKSKey(protected, password)
				if err != nil {
					err = fmt.Errorf("entry %q: %w", alias, err)
				}
				return key, err
			}}
			for links := r.Int32(); links > 0 && r.Ok(); links-- {
				entry.chain = append(entry.chain, certificate())
			}
			c.keys = append(c.keys, entry)
		case jksTrusted:
			c.trusted = append(c.trusted, certificate())
		default:
			return c, errDamaged
		}
	}
	signed := data[:len(data)-len(r.Src)]
	switch sum := r.Span(sha1.Size); {
	case !r.Ok():
		return c, errDamaged
	case password != "" && !slices.Equal(sum, jksSum(password, []byte("Mighty Aphrodite"), signed)):
		return c, ErrStorePassword
	}
	return c, nil
}

func jksSum(password string, parts ...[]byte) []byte {
	sum := sha1.Sum(append(wide(password), slices.Concat(parts...)...))
	return sum[:]
}

// recoverJKSKey undoes Sun's own protection: a salt, the key masked by a chain of digests, and a digest of the key.
func recoverJKSKey(der []byte, password string) (crypto.PrivateKey, error) {
	var info encryptedKey
	if unmarshal(der, &info) != nil || len(info.Data) <= 2*sha1.Size {
		return nil, errDamaged
	}
	end := len(info.Data) - sha1.Size
	mask, plain := info.Data[:sha1.Size], slices.Clone(info.Data[sha1.Size:end])
	for block := range slices.Chunk(plain, sha1.Size) {
		mask = jksSum(password, mask)
		subtle.XORBytes(block, block, mask)
	}
	if !slices.Equal(jksSum(password, plain), info.Data[end:]) {
		return nil, ErrKeyPassword
	}
	return parseKey(plain)
}
