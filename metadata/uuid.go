package metadata

import (
	"bytes"
	"encoding/base64"
	"encoding/binary"
	"fmt"
	"io"
)

// UUID identifies a topic, an ACL, a log directory or a broker incarnation.
type UUID [16]byte

// Reserved ids.
var (
	// MetadataTopicID is the topic id of the metadata log itself.
	MetadataTopicID = UUID{15: 1}

	// DirectoryMigrating marks a replica imported from ZooKeeper. It counts as online.
	DirectoryMigrating = UUID{}
	// DirectoryUnassigned marks a replica whose broker has yet to pick a directory. It counts as online.
	DirectoryUnassigned = UUID{15: 1}
	// DirectoryLost marks a replica in an offline directory.
	DirectoryLost = UUID{15: 2}
)

// ParseUUID reads Kafka's text form: 22 characters of URL-safe base64.
func ParseUUID(text string) (UUID, error) {
	raw, err := base64.RawURLEncoding.DecodeString(text)
	if err != nil || len(raw) != len(UUID{}) {
		return UUID{}, fmt.Errorf("%.40q is not an id: want 22 characters of URL-safe base64", text)
	}
	return UUID(raw), nil
}

// NewUUID draws an id that is not reserved and whose text does not start with
// a dash, which Kafka's tools would take for a flag. It panics if random fails.
func NewUUID(random io.Reader) UUID {
	for {
		var id UUID
		if _, err := io.ReadFull(random, id[:]); err != nil {
			panic(fmt.Sprintf("metadata: no randomness: %v", err))
		}
		if !id.Reserved() && id.String()[0] != '-' {
			return id
		}
	}
}

// Reserved reports whether id is one of the first hundred, which Kafka keeps for itself.
func (id UUID) Reserved() bool {
	return binary.BigEndian.Uint64(id[:8]) == 0 && binary.BigEndian.Uint64(id[8:]) < 100
}

// Compare orders ids by their bytes.
func (id UUID) Compare(other UUID) int { return bytes.Compare(id[:], other[:]) }

func (id UUID) less(other UUID) bool {
	if a, b := binary.BigEndian.Uint64(id[:]), binary.BigEndian.Uint64(other[:]); a != b {
		return a < b
	}
	return binary.BigEndian.Uint64(id[8:]) < binary.BigEndian.Uint64(other[8:])
}

func (id UUID) String() string { return base64.RawURLEncoding.EncodeToString(id[:]) }

// MarshalText writes Kafka's text form.
func (id UUID) MarshalText() ([]byte, error) { return []byte(id.String()), nil }

// UnmarshalText reads Kafka's text form.
func (id *UUID) UnmarshalText(text []byte) (err error) {
	*id, err = ParseUUID(string(text))
	return err
}
