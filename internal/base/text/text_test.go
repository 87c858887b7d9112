package text

import (
	"testing"
	"unicode"

	"github.com/stretchr/testify/assert"
)

func TestNumberGroupsThousands(t *testing.T) {
	for n, want := range map[int]string{0: "0", 999: "999", 1000: "1,000", 20_005: "20,005", 999_999: "999,999", 1_000_050: "1,000,050"} {
		assert.Equal(t, want, Number(n))
	}
}

func TestOnlyACountOfOneIsSingular(t *testing.T) {
	for n, want := range map[int]string{0: "0 topics", 1: "1 topic", 2: "2 topics", 1001: "1,001 topics"} {
		assert.Equal(t, want, Counted(n, "topic"))
	}
}

func TestLineBlanksControlCharacters(t *testing.T) {
	assert.Equal(t, "a  b [2J  é", Line("a\r\nb\x1b[2J\x7f\u009bé"))
}

func TestEscapeSpellsOutWhatIsRefused(t *testing.T) {
	const text = "é'\n\x1b\u202e\u00a0"
	assert.Equal(t, `é'\n\x1b\u202e\u00a0`, Escape(text, unicode.IsPrint))
	assert.Equal(t, `é'\n\x1b\u202e`+"\u00a0", Escape(text, unicode.IsGraphic))
}
