package metadata_test

import (
	"testing"

	"github.com/stretchr/testify/require"

	. "kraftbridge/metadata"
)

func TestParseLevel(t *testing.T) {
	for text, want := range map[string]Level{"3.4": 8, "3.6.2": 14, " 3.7-iv2 ": 17, "3.7": 19, "3.9": 21, "4.3": 30} {
		level, err := ParseLevel(text)
		require.NoError(t, err)
		require.Equal(t, want, level, text)
	}
	for _, text := range []string{"", "3", "2.8", "3.10", "3.9-IV7"} {
		_, err := ParseLevel(text)
		require.Error(t, err, text)
	}
}

func FuzzParse(f *testing.F) {
	f.Add("AAAAAAAAAAAAAAAAAAAAAQ")
	f.Add("3.7-IV2")
	f.Fuzz(func(t *testing.T, text string) {
		if id, err := ParseUUID(text); err == nil {
			again, err := ParseUUID(id.String())
			require.NoError(t, err)
			require.Equal(t, id, again)
		}
		if level, err := ParseLevel(text); err == nil {
			again, err := ParseLevel(level.String())
			require.NoError(t, err)
			require.Equal(t, level, again)
		}
	})
}
