package metadata_test

import (
	"bytes"
	"encoding/hex"
	"fmt"
	"reflect"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"kraftbridge/internal/test/metadatatest"
	. "kraftbridge/metadata"
)

// highestVersions has a record of every type, and the highest version of it.
var highestVersions = map[Record]int16{
	&RegisterBrokerRecord{}: 4, &UnregisterBrokerRecord{}: 0, &TopicRecord{}: 0, &PartitionRecord{}: 2,
	&ConfigRecord{}: 0, &PartitionChangeRecord{}: 2, &FenceBrokerRecord{}: 0, &UnfenceBrokerRecord{}: 0,
	&RemoveTopicRecord{}: 0, &DelegationTokenRecord{}: 0, &UserScramCredentialRecord{}: 0, &FeatureLevelRecord{}: 0,
	&ClientQuotaRecord{}: 0, &ProducerIDsRecord{}: 0, &BrokerRegistrationChangeRecord{}: 3, &AccessControlEntryRecord{}: 0,
	&RemoveAccessControlEntryRecord{}: 0, &NoOpRecord{}: 0, &ZkMigrationStateRecord{}: 0, &RemoveUserScramCredentialRecord{}: 0,
	&BeginTransactionRecord{}: 0, &EndTransactionRecord{}: 0, &AbortTransactionRecord{}: 0, &RemoveDelegationTokenRecord{}: 0,
	&RegisterControllerRecord{}: 0, &ClearELRRecord{}: 0, &UnregisterControllerRecord{}: 0,
}

// filled returns a record of like's type in which every field has a value of its own.
func filled(like Record) Record {
	record, n := reflect.New(reflect.TypeOf(like).Elem()), 0
	var fill func(v reflect.Value)
	fill = func(v reflect.Value) {
		switch n++; v.Kind() {
		case reflect.Pointer:
			v.Set(reflect.New(v.Type().Elem()))
			fill(v.Elem())
		case reflect.Struct:
			for _, field := range v.Fields() {
				fill(field)
			}
		case reflect.Slice:
			v.Set(reflect.MakeSlice(v.Type(), 9, 9)) // of ids, more than a one-byte size can say
			fallthrough
		case reflect.Array:
			for i := range v.Len() {
				fill(v.Index(i))
			}
		case reflect.String:
			v.SetString(fmt.Sprint("é", n))
		case reflect.Bool:
			v.SetBool(true)
		default:
			v.Set(reflect.ValueOf(-3 - n%100).Convert(v.Type()))
		}
	}
	fill(record.Elem())
	return record.Interface().(Record)
}

func TestEveryFieldOfEveryTypeSurvives(t *testing.T) {
	require.Len(t, highestVersions, 27)
	for like, version := range highestVersions {
		record := filled(like)
		data, err := AppendRecord(nil, record, version)
		require.NoError(t, err)
		for cut := range data {
			_, _, err := DecodeRecord(data[:cut])
			require.Error(t, err, "%T cut at byte %d", record, cut)
		}
		decoded, decodedVersion, err := DecodeRecord(data)
		require.NoError(t, err)
		clear(data) // the record must not notice
		require.Equal(t, record, decoded)
		require.Equal(t, version, decodedVersion)

		_, err = AppendRecord(nil, record, version+1)
		require.ErrorContains(t, err, "is not between")
	}
}

func TestAVersionHoldsAFieldOrRefusesIt(t *testing.T) {
	id, ids := []UUID{{1}}, []int32{1}
	change := func(set func(*PartitionChangeRecord)) Record {
		record := NewPartitionChange(UUID{1}, 0)
		set(record)
		return record
	}
	for record, first := range map[Record]int16{
		&RegisterBrokerRecord{InControlledShutdown: true}:                         1,
		&RegisterBrokerRecord{IsMigratingZkBroker: true}:                          2,
		&RegisterBrokerRecord{LogDirs: id}:                                        3,
		&RegisterBrokerRecord{CordonedLogDirs: []UUID{}}:                          4,
		&BrokerRegistrationChangeRecord{InControlledShutdown: 1}:                  1,
		&BrokerRegistrationChangeRecord{LogDirs: id}:                              2,
		&BrokerRegistrationChangeRecord{CordonedLogDirs: []UUID{}}:                3,
		&PartitionRecord{Directories: id}:                                         1,
		&PartitionRecord{EligibleLeaderReplicas: ids}:                             2,
		&PartitionRecord{LastKnownELR: ids}:                                       2,
		change(func(r *PartitionChangeRecord) { r.Directories = id }):             1,
		change(func(r *PartitionChangeRecord) { r.EligibleLeaderReplicas = ids }): 2,
		change(func(r *PartitionChangeRecord) { r.LastKnownELR = []int32{} }):     2,
	} {
		dst, err := AppendRecord([]byte("kept"), record, first-1)
		require.ErrorContains(t, err, fmt.Sprint("needs version ", first), "%+v", record)
		require.Equal(t, "kept", string(dst))

		data, err := AppendRecord(nil, record, first)
		require.NoError(t, err)
		decoded, _, err := DecodeRecord(data)
		require.NoError(t, err)
		require.Equal(t, record, decoded)
	}
}

func TestStringLimit(t *testing.T) {
	_, err := AppendRecord(nil, &ConfigRecord{Value: new(strings.Repeat("x", 32767))}, 0)
	require.NoError(t, err)
	_, err = AppendRecord(nil, &ConfigRecord{Value: new(strings.Repeat("x", 32768))}, 0)
	require.ErrorContains(t, err, "32768 bytes")
	require.NotContains(t, err.Error(), "xxx")
}

func TestDecodeRefusals(t *testing.T) {
	const change = "011100" + "00000001" + "0000000000000002" // a registration change at version 0
	for input, want := range map[string]string{
		"00140000":                   "frame version 0",
		"01060000":                   "unknown type 6",
		"017f0000":                   "unknown type 127",
		"01140100":                   "unknown version 1",
		"0114000000":                 "left over",
		"011a000000":                 "null",
		"011a00ffffffff07":           "too soon",
		change + "01" + "010101":     "needs version 1",
		change + "01" + "00020101":   "longer than its value",
		change + "01" + "0000":       "too soon",
		change + "02" + "0900000101": "out of order",
	} {
		data, _ := hex.DecodeString(input)
		_, _, err := DecodeRecord(data)
		require.ErrorContains(t, err, want, input)
	}
	data, _ := hex.DecodeString(change + "02" + "0001ff" + "0902abcd")
	record, _, err := DecodeRecord(data)
	require.NoError(t, err, "an unknown tag is passed over")
	require.Equal(t, &BrokerRegistrationChangeRecord{BrokerID: 1, BrokerEpoch: 2, Fenced: Unfence}, record)
}

func TestEveryLevelEncodesItsOwnRecords(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		level := Level(rapid.IntRange(int(LevelMigration), 33).Draw(t, "level"))
		for _, record := range metadatatest.Logs(metadatatest.Options{Level: level}).Draw(t, "log") {
			data, err := AppendRecord(nil, record, RecordVersion(record, level))
			require.NoError(t, err)
			decoded, _, err := DecodeRecord(data)
			require.NoError(t, err)
			require.Equal(t, record, decoded)
		}
	})
}

// A node at a lower level would die of a version that it does not know.
func TestRecordVersionStaysWithinTheLevel(t *testing.T) {
	for _, record := range []Record{
		&RegisterBrokerRecord{LogDirs: []UUID{{1}}}, &BrokerRegistrationChangeRecord{LogDirs: []UUID{{1}}}, &PartitionRecord{Directories: []UUID{{1}}},
	} {
		_, err := AppendRecord(nil, record, RecordVersion(record, LevelDirectories-1))
		require.ErrorContains(t, err, "needs version")
	}
}

func FuzzDecodeRecord(f *testing.F) {
	for like, version := range highestVersions {
		data, err := AppendRecord(nil, filled(like), version)
		require.NoError(f, err)
		f.Add(data)
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		record, version, err := DecodeRecord(data)
		if err != nil {
			return
		}
		_, _ = Replay(record) // may refuse, but not panic
		once, err := AppendRecord(nil, record, version)
		require.NoError(t, err)
		record, _, err = DecodeRecord(once)
		require.NoError(t, err)
		twice, err := AppendRecord(nil, record, version)
		require.NoError(t, err)
		require.True(t, bytes.Equal(once, twice))
	})
}
