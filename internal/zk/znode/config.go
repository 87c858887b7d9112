package znode

import (
	"encoding/base64"
	"errors"
	"fmt"
	"math"
	"strconv"
	"strings"

	"kraftbridge/metadata"
)

// Config is the data of every znode that holds configs, quotas or credentials.
type Config struct {
	// Values is never nil.
	Values map[string]string
	Extra  Extra
}

// DecodeConfig reads the znode. No data is no values.
func DecodeConfig(data []byte) (Config, error) {
	c := Config{Values: map[string]string{}}
	if len(data) == 0 {
		return c, nil
	}
	var d decoder
	for key, v := range d.root(data) {
		if string(key) != "config" {
			c.Extra.keep(key, v)
			continue
		}
		for name, text := range d.members("config", v) {
			name := string(name)
			c.Values[name] = d.text(name, text)
		}
	}
	return c, d.err
}

// Encode gives the znode's data.
func (c Config) Encode() []byte {
	values := []byte("{}")
	if len(c.Values) > 0 {
		values = marshal(c.Values)
	}
	return c.Extra.close(append([]byte(`{"version":1,"config":`), values...))
}

// quotaBits gives the size of the integer that brokers parse a quota as, or 0 for a double.
var quotaBits = map[string]int{
	"producer_byte_rate": 64, "consumer_byte_rate": 64, "request_percentage": 0, "controller_mutation_rate": 0,
	connectionRate: 32,
}

const (
	connectionRate = "connection_creation_rate"
	// quotaTolerance is how far Kafka lets a whole-number quota be from a whole number.
	quotaTolerance = 1e-6
)

// IsQuota reports whether key is a quota that entity can have.
func IsQuota(entity metadata.QuotaEntity, key string) bool {
	_, known := quotaBits[key]
	return known && entity.IP.Present == (key == connectionRate)
}

// DecodeQuota reads a quota's value.
func DecodeQuota(text string) (float64, error) {
	quota, err := strconv.ParseFloat(strings.TrimSpace(text), 64)
	if err != nil || math.IsNaN(quota) || math.IsInf(quota, 0) {
		return 0, errors.New("it is not a number")
	}
	return quota, nil
}

// EncodeQuota writes a value in the form that brokers parse for key.
func EncodeQuota(key string, quota float64) (string, error) {
	bits, whole := quotaBits[key], math.Round(quota)
	switch limit := math.Ldexp(1, bits-1); {
	case math.IsNaN(quota) || math.IsInf(quota, 0):
		return "", fmt.Errorf("%s must be a finite number", key)
	case bits == 0:
		return strconv.FormatFloat(quota, 'f', -1, 64), nil
	case bits == 64 && whole == limit: // the largest long rounds up to this double
		return strconv.FormatInt(math.MaxInt64, 10), nil
	case math.Abs(quota-whole) > quotaTolerance || whole >= limit || whole < -limit:
		return "", fmt.Errorf("%s must be a whole number of %d bits", key, bits)
	}
	return strconv.FormatInt(int64(whole), 10), nil
}

// Mechanisms lists the SCRAM mechanisms, whose names are keys in a user's znode.
var Mechanisms = []metadata.Mechanism{metadata.ScramSHA256, metadata.ScramSHA512}

// HoldsCredentials reports whether entity is one named user.
func HoldsCredentials(entity metadata.QuotaEntity) bool {
	return entity == UserEntity(entity.User.Name)
}

// DecodeCredential reads one SCRAM value of a user's znode.
func DecodeCredential(user string, mechanism metadata.Mechanism, text string) (*metadata.UserScramCredentialRecord, error) {
	f := fields{values: map[string]string{}}
	for pair := range strings.SplitSeq(text, ",") {
		name, content, _ := strings.Cut(pair, "=")
		f.values[name] = content
	}
	credential := &metadata.UserScramCredentialRecord{
		Name: user, Mechanism: mechanism, Salt: f.bytes("salt"), StoredKey: f.bytes("stored_key"), ServerKey: f.bytes("server_key"),
		Iterations: int32(f.number("iterations", 1, math.MaxInt32)),
	}
	if len(f.values) != 4 {
		f.failf("it has other fields than salt, stored_key, server_key and iterations")
	}
	return credential, f.err
}

// EncodeCredential writes one SCRAM value of a user's znode.
func EncodeCredential(c *metadata.UserScramCredentialRecord) string {
	encode := base64.StdEncoding.EncodeToString
	return fmt.Sprintf("salt=%s,stored_key=%s,server_key=%s,iterations=%d", encode(c.Salt), encode(c.StoredKey), encode(c.ServerKey), c.Iterations)
}

// fields reads the named parts of a credential or an encrypted value.
type fields struct {
	decoder
	values map[string]string
}

func (f *fields) bytes(name string) []byte {
	text, present := f.values[name]
	raw, err := base64.RawStdEncoding.DecodeString(strings.TrimRight(text, "="))
	f.require(name+" in base64", present && err == nil)
	return raw
}

func (f *fields) number(name string, least, most int) int {
	n, err := strconv.Atoi(f.values[name])
	if err != nil || n < least || n > most {
		f.failf("it lacks %s between %d and %d", name, least, most)
	}
	return n
}
