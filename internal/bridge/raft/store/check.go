package store

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"

	bolt "go.etcd.io/bbolt"
)

// firstDataPage follows the two meta pages.
const firstDataPage = 2

// checkPages finds damage that reading the values does not, such as a free list through which a later write would
// overwrite live pages. bbolt's own check trusts page lengths and key offsets, on a goroutine that guard does not
// cover, so those are tried first.
func checkPages(tx *bolt.Tx) error {
	if err := checkPageLengths(tx); err != nil {
		return err
	}
	if err := checkLookups(tx.Bucket(logBucket)); err != nil {
		return err
	}
	var first error
	for err := range tx.Check(bolt.WithKVStringer(lengthOnly{})) {
		first = cmp.Or(first, err)
	}
	return first
}

func checkPageLengths(tx *bolt.Tx) error {
	pages := int(tx.Size()) / tx.DB().Info().PageSize
	for id := firstDataPage; id < pages; id++ {
		page, err := tx.Page(id)
		if err != nil {
			return err
		}
		if page.Type == "free" {
			continue
		}
		if id += page.OverflowCount; id >= pages {
			return fmt.Errorf("page %d runs past the end", page.ID)
		}
	}
	return nil
}

func checkLookups(log *bolt.Bucket) error {
	return log.ForEach(func(key, _ []byte) error {
		if found, _ := log.Cursor().Seek(key); !bytes.Equal(found, key) {
			return errors.New("its index of entries is out of order")
		}
		return nil
	})
}

// lengthOnly describes a damaged key without reading it: it may run into a secret, or off the end of the file.
type lengthOnly struct{}

func (lengthOnly) KeyToString(b []byte) string   { return fmt.Sprintf("<%d bytes>", len(b)) }
func (lengthOnly) ValueToString(b []byte) string { return fmt.Sprintf("<%d bytes>", len(b)) }
