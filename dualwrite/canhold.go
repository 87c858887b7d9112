package dualwrite

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"math"
	"math/rand/v2"
	"slices"
	"strings"

	"kraftbridge/internal/zk/znode"
	"kraftbridge/metadata"
	"kraftbridge/zktree"
)

// multiRoom is what a multi needs for the fence, ACLs and the chroot.
const multiRoom = 8 << 10

// ErrTooLarge is wrapped by CanHold's error for a znode above the servers' limit.
var ErrTooLarge = errors.New("its znode is too large")

// CanHold says why ZooKeeper could not hold a resource as image has it, so that
// a controller can refuse the change before it commits it. A partition's key
// costs the size of its topic.
func CanHold(image *metadata.Image, key metadata.Key, options Options) error {
	switch k := key.(type) {
	case metadata.PartitionKey:
		key = metadata.TopicKey(k.Topic)
	case metadata.UserKey:
		key = znode.UserEntity(string(k))
	}
	if !exists(image, key) {
		return nil
	}
	if err := checkHolding(image, key, options); err != nil {
		return fmt.Errorf("ZooKeeper cannot hold the %.200s until the migration is handed over: %w", key, err)
	}
	return nil
}

func checkHolding(image *metadata.Image, key metadata.Key, options Options) error {
	if err := checkName(key); err != nil {
		return err
	}
	options.Random = rand.NewChaCha8([32]byte{}) // what is encrypted here is only measured
	data, err := encodeChecked(image, key, options)
	maxZnodeBytes := cmp.Or(options.Limit, zktree.MaxRequestBytes) - multiRoom
	if size := len(data) + 2*len(znode.PathOf(key)); err == nil && size > maxZnodeBytes {
		return fmt.Errorf("%w: it would take %d bytes, and the limit is %d", ErrTooLarge, size, maxZnodeBytes)
	}
	return err
}

var errAltered = errors.New("it would not read back as it was written")

// encodeChecked gives the znode's data, provided that a reader would find the same resource in it.
func encodeChecked(image *metadata.Image, key metadata.Key, options Options) ([]byte, error) {
	switch key := key.(type) {
	case metadata.TopicKey:
		return znode.TopicOf(image, image.Topic(string(key))).Encode(), nil
	case metadata.ResourcePattern:
		acls := znode.ACLsOf(image, key)
		data := znode.EncodeACLs(acls, nil)
		back, _, err := znode.DecodeACLs(data)
		return data, readBack(err, slices.Equal(back, acls))
	case metadata.TokenKey:
		token := image.Token(string(key))
		data := znode.EncodeToken(token, nil)
		back, _, err := znode.DecodeToken(token.TokenID, data)
		return data, readBack(err, znode.SameToken(back, token))
	case metadata.QuotaEntity:
		for name, quota := range image.Quotas(key) {
			if text, err := znode.EncodeQuota(name, quota); err == nil && !strings.Contains(text, ".") && quota != math.Round(quota) {
				return nil, fmt.Errorf("%s must be a whole number", name)
			}
		}
	}
	values, err := render(image, key, nil, options)
	if err != nil {
		return nil, err
	}
	data := znode.Config{Values: values}.Encode()
	back, err := znode.DecodeConfig(data)
	return data, readBack(err, maps.Equal(back.Values, values))
}

func readBack(err error, same bool) error {
	if err == nil && !same {
		return errAltered
	}
	return err
}

// exists reports whether image has anything for a key with a znode of its own.
func exists(image *metadata.Image, key metadata.Key) bool {
	switch key := key.(type) {
	case metadata.TopicKey:
		return image.Topic(string(key)) != nil
	case metadata.ConfigResource:
		return image.Config(key) != nil
	case metadata.QuotaEntity:
		return image.Quotas(key) != nil || znode.HoldsCredentials(key) &&
			slices.ContainsFunc(znode.Mechanisms, func(m metadata.Mechanism) bool { return image.Credential(key.User.Name, m) != nil })
	case metadata.ResourcePattern:
		return len(znode.ACLsOf(image, key)) > 0
	case metadata.TokenKey:
		return image.Token(string(key)) != nil
	}
	return false
}

// checkName requires a legal path that means this resource and no other.
func checkName(key metadata.Key) error {
	path := znode.PathOf(key)
	if path == "" {
		return errors.New("it has no znode for that type")
	}
	for name := range strings.SplitSeq(path[1:], "/") {
		if err := znode.CheckName(name); err != nil {
			return err
		}
	}
	if znode.Classify(path).Key != key {
		return errors.New("no znode can have that name; it may not contain a slash")
	}
	return nil
}
