package metadata

import (
	"testing"

	"github.com/stretchr/testify/require"
)

func TestANewerRecordIsToldFromADamagedOne(t *testing.T) {
	for _, newer := range [][]byte{{frameVersion, 99, 0, 0}, {frameVersion, 0, 9, 0}} {
		_, _, err := DecodeRecord(newer)
		require.ErrorIs(t, err, ErrUnknownRecord)
	}
	_, _, err := DecodeRecord([]byte{frameVersion, 0, 0})
	require.Error(t, err)
	require.NotErrorIs(t, err, ErrUnknownRecord)
}
