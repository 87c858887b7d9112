package znode

import (
	"crypto/rand"
	"encoding/json"
	"fmt"
	"os"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"kraftbridge/metadata"
	"kraftbridge/zktree"
)

const password, secret = "pä😀ss", "sécret"

// kafkaPasswords came from Kafka 3.9.2's encoder: GCM with a 256-bit key, and CBC with SHA-1.
func kafkaPasswords(t testing.TB) []string {
	data, err := os.ReadFile("testdata/passwords.txt")
	require.NoError(t, err)
	return strings.Fields(string(data))
}

func TestPasswords(t *testing.T) {
	for _, stored := range kafkaPasswords(t) {
		plain, encoder, err := Decrypt(stored, []string{"other", secret})
		require.NoError(t, err)
		require.Equal(t, password, plain)

		for _, want := range []string{"", password, "sixteen bytes..."} {
			again, err := encoder.Encrypt(want, rand.Reader)
			require.NoError(t, err)
			got, same, err := Decrypt(again, []string{secret})
			require.NoError(t, err)
			require.Equal(t, want, got)
			require.Equal(t, encoder, same)
		}
		_, _, err = Decrypt(stored, []string{"other"})
		require.ErrorContains(t, err, "does not decrypt")
		_, _, err = Decrypt(strings.Replace(stored, "passwordLength:6", "passwordLength:5", 1), []string{secret})
		require.ErrorContains(t, err, "does not decrypt")
	}
}

func TestOlderForms(t *testing.T) {
	topic, err := DecodeTopic([]byte(" {\r\n \"partitions\" : { \"0\" : [ 1 , 2 ] } , \"version\" : 1 }\n"))
	require.NoError(t, err)
	require.Equal(t, Topic{Partitions: map[int32]Assignment{0: {Replicas: []int32{1, 2}}}}, topic)

	topic, err = DecodeTopic([]byte(`{"adding_replicas":{"0":[3]},"version":2,"partitions":{"0":[3,2,1]},"removing_replicas":{"0":[1]}}`))
	require.NoError(t, err)
	require.Equal(t, Assignment{[]int32{3, 2, 1}, []int32{3}, []int32{1}}, topic.Partitions[0])

	controller, err := DecodeController([]byte("7"))
	require.NoError(t, err)
	require.Equal(t, Controller{7, -1}, controller)

	acls, _, err := DecodeACLs([]byte(`{"acls":[{"principal":"User:a","host":"*","operation":"CLUSTERACTION","permissionType":"allow"},
		{"principal":"User:a","host":"*","operation":"ClusterAction","permissionType":"Allow"}]}`))
	require.NoError(t, err)
	require.Equal(t, []ACL{{"User:a", "*", metadata.OpClusterAction, metadata.Allow}}, acls)

	for data, want := range map[string]metadata.Endpoint{
		`{"version":1,"host":"k1","port":9092}`:                                             {Name: "PLAINTEXT", Host: "k1", Port: 9092},
		`{"version":2,"host":null,"port":-1,"endpoints":["SSL://k1:9093"]}`:                 {Name: "SSL", Host: "k1", Port: 9093, SecurityProtocol: 1},
		`{"endpoints":["in://[::1]:1"],"listener_security_protocol_map":{"IN":"SASL_SSL"}}`: {Name: "IN", Host: "::1", Port: 1, SecurityProtocol: 3},
	} {
		endpoints, _, err := DecodeBroker([]byte(data))
		require.NoError(t, err)
		require.Equal(t, []metadata.Endpoint{want}, endpoints)
	}
}

func TestEveryKeyHasItsOwnPlace(t *testing.T) {
	odd := metadata.Named("CN=a b*~/é")
	for _, key := range []metadata.Key{
		metadata.TopicKey("partitions"), metadata.PartitionKey{Topic: "t", Index: 10}, metadata.TokenKey("k"),
		metadata.ConfigResource{Type: metadata.ConfigBroker}, metadata.ConfigResource{Type: metadata.ConfigBroker, Name: "0"},
		UserEntity("<default>"), UserEntity("clients"), metadata.QuotaEntity{ClientID: odd}, metadata.QuotaEntity{User: metadata.DefaultEntity, ClientID: odd},
		metadata.QuotaEntity{IP: metadata.DefaultEntity}, metadata.QuotaEntity{IP: metadata.Named("fe80::1%eth0")},
		metadata.ResourcePattern{Type: metadata.ResourceUser, Pattern: metadata.PatternPrefixed, Name: "Topic"},
	} {
		place := Classify(PathOf(key))
		require.Equal(t, key, place.Key)
		require.Equal(t, PathOf(key), place.Path)
	}
	require.Equal(t, "CN%3Da%20b%2A%7E%2F%C3%A9", sanitize(odd.Name))
}

func TestRedact(t *testing.T) {
	for path, data := range map[string]string{
		"/config/users/a":   `{"config":{"SCRAM-SHA-256":"salt=hunter2A,stored_key=hunter2A,server_key=hunter2A,iterations=4096"}}`,
		"/config/users/b":   `{"config":{"SCRAM-SHA-256":"hunter2`,
		"/config/brokers/1": `{"config":{"ssl.keystore.key":"hunter2","plugin.Secret":"hunter2"},"note":"hunter2"}`,
		"/config/brokers/2": `{"config":{"r.basic.auth.user.info":"hunter2","r.passwd":"hunter2","r.passphrase":"hunter2","r.apiKey":"hunter2","azure.account.key":"hunter2"}}`,
		"/config/topics/t":  `{"config":{"sink.password":"hunter2","x.authorization":"hunter2","x.token.value":"hunter2"}}`,
	} {
		require.NotContains(t, string(Redact(zktree.Node{Path: path, Data: []byte(data)}).Data), "hunter2", path)
	}
	plain := zktree.Node{Path: "/config/users/c", Data: []byte(`{"config": {"producer_byte_rate": "1", "listener.name.a.ssl.client.auth": "required"}}`)}
	require.Equal(t, plain, Redact(plain))
}

func TestMarker(t *testing.T) {
	tree := zktree.NewMemory()
	marker, _, err := ReadMarker(t.Context(), tree)
	require.NoError(t, err)
	require.Nil(t, marker)

	want := Marker{Version: 1, ClusterID: "c", LogID: metadata.UUID{1}, Phase: PhaseHandedOver, Controllers: []string{"h:1"}, ControllerEpoch: 4}
	tree.Put(zktree.Node{Path: MarkerPath, Data: want.Encode(), Version: 3})
	marker, version, err := ReadMarker(t.Context(), tree)
	require.NoError(t, err)
	require.Equal(t, want, *marker)
	require.EqualValues(t, 3, version)

	tree.Set(MarkerPath, []byte(`{"version":2}`))
	_, _, err = ReadMarker(t.Context(), tree)
	require.ErrorContains(t, err, "/kraftbridge: it has version 2")
}

// roundTrip requires that what decodes also survives being encoded.
func roundTrip[T any](t *testing.T, data []byte, decode func([]byte) (T, error), encode func(T) []byte) {
	if first, err := decode(data); err == nil {
		second, err := decode(encode(first))
		require.NoError(t, err)
		require.Equal(t, encode(first), encode(second))
	}
}

func FuzzDecode(f *testing.F) {
	for _, seed := range []string{
		`{"version":3,"topic_id":"q3Lx0bTnRkW7c2Vd9hYp1A","partitions":{"0":[1,2]},"adding_replicas":{"0":[2]},"x":[{"y":"]\""}]}`,
		`{"leader":2,"leader_epoch":9,"controller_epoch":17,"isr":[2,1],"leader_recovery_state":1}`,
		`{"version":1,"config":{"a\n":"\u00e9\\"}}`,
		`{"acls":[{"principal":"User:a","permissionType":"Allow","operation":"Read","host":"*"}]}`,
		`{"tokenId":"k","owner":"User%3Aa","renewers":["User%3Ab"],"issueTimestamp":1,"expiryTimestamp":2,"maxTimestamp":3}`,
		`{"endpoints":["A://h:1"],"listener_security_protocol_map":{"A":"SSL"},"brokerid":1,"block_end":"9","id":"c"}`,
		"salt=AA==,stored_key=AQ==,server_key=Ag==,iterations=4096", "17",
	} {
		f.Add([]byte(seed))
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		roundTrip(t, data, DecodeTopic, Topic.Encode)
		roundTrip(t, data, DecodeConfig, Config.Encode)
		roundTrip(t, data, DecodeMigration, Migration.Encode)
		roundTrip(t, data, func(b []byte) (State, error) { s, _, err := DecodeState(b); return s, err }, State.Encode)
		roundTrip(t, data, func(b []byte) ([]ACL, error) { a, _, err := DecodeACLs(b); return a, err }, func(a []ACL) []byte { return EncodeACLs(a, nil) })
		roundTrip(t, data, func(b []byte) (*metadata.DelegationTokenRecord, error) {
			k, _, err := DecodeToken("k", b)
			return k, err
		},
			func(k *metadata.DelegationTokenRecord) []byte { return EncodeToken(k, nil) })
		roundTrip(t, data, func(b []byte) (*metadata.UserScramCredentialRecord, error) {
			return DecodeCredential("u", 1, string(b))
		},
			func(c *metadata.UserScramCredentialRecord) []byte { return []byte(EncodeCredential(c)) })
		roundTrip(t, data, DecodeMarker, (*Marker).Encode)
		_, _, _ = DecodeBroker(data)
		_, _ = DecodeController(data)
		_, _ = DecodeControllerEpoch(data)
		_, _ = DecodeProducerIDs(data)
		_, _ = DecodeClusterID(data)
		Classify("/config/" + string(data))
	})
}

// FuzzJSON holds the walker to what the standard library finds in an object.
func FuzzJSON(f *testing.F) {
	f.Add([]byte(`{"a":1, "b\"" : [ {"c":"}"}, [] ], "a":null,"":-1e3 }`))
	f.Fuzz(func(t *testing.T, data []byte) {
		var d decoder
		got, want := Extra{}, Extra{}
		for key, v := range d.root(data) {
			got[string(key)] = json.RawMessage(v)
		}
		if d.err == nil {
			require.NoError(t, json.Unmarshal(data, &want))
			require.Equal(t, want, got)
		}
	})
}

func FuzzDecrypt(f *testing.F) {
	for _, stored := range kafkaPasswords(f) {
		f.Add(strings.NewReplacer("iterations:2048", "iterations:1", "iterations:1024", "iterations:1").Replace(stored))
	}
	f.Fuzz(func(t *testing.T, stored string) {
		if _, _, err := Decrypt(stored, []string{secret}); err != nil && !strings.Contains(stored, secret) {
			require.NotContains(t, err.Error(), secret)
		}
	})
}

func BenchmarkDecodeState(b *testing.B) {
	data := State{Leader: 1, LeaderEpoch: 12, ControllerEpoch: 7, ISR: []int32{1, 2, 3}}.Encode()
	for b.ReportAllocs(); b.Loop(); {
		if _, _, err := DecodeState(data); err != nil {
			b.Fatal(err)
		}
	}
}

func TestSanitizeKeepsOnlyWhatKafkaKeeps(t *testing.T) {
	const kept = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789.-_"
	for c := range 256 {
		name, want := string([]byte{byte(c)}), fmt.Sprintf("%%%02X", c)
		if strings.Contains(kept, name) {
			want = name
		}
		require.Equal(t, want, sanitize(name))
	}
}
