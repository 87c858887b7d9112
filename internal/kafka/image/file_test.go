package image

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestAFileIsReadAsItsStyleImplies(t *testing.T) {
	for text, want := range map[string]struct {
		syntax Syntax
		value  string
	}{
		"A=x y=\"z\";\r\n":           {"", `x y="z";`},
		"A=pa$$word":                 {"", "pa$$word"},
		"A=pa$$word\nB='x'":          {Compose, "pa$word"},
		"export A = \"a\\\"\nb\" #c": {Compose, "a\"\nb"},
		"A=x # why":                  {Compose, "x"},
		"A='${file:/f:k}'":           {Compose, "${file:/f:k}"},
		"A=${file:/f:k}":             {Docker, "${file:/f:k}"},
		"A='open":                    {Docker, "'open"},
	} {
		f, err := ParseFile("env", []byte(text), "")
		require.NoError(t, err, text)
		assert.Equal(t, want.syntax, f.Syntax, text)
		assert.Equal(t, want.value, f.Env()["A"], text)
		assert.Equal(t, text, string(f.Bytes()))
	}
	for text, want := range map[string]string{"A=1\n=secret": "env:2:", "A='x'\nB=${file:/f:k}": "--env-syntax", "A\x00=\x00": "UTF-16"} {
		_, err := ParseFile("env", []byte(text), "")
		require.ErrorContains(t, err, want)
	}
}

func TestAValueIsWrittenOnlyIfItsReaderKeepsIt(t *testing.T) {
	for value, want := range map[string]map[Syntax]string{
		"a,b:1":                    {"": "a,b:1", Docker: "a,b:1", Compose: "a,b:1"},
		`m user="u";`:              {"": `m user="u";`, Docker: `m user="u";`, Compose: `'m user="u";'`},
		"pa$word":                  {Docker: "pa$word", Compose: "'pa$word'"},
		"a #b":                     {Docker: "a #b", Compose: "'a #b'"},
		"it's $x":                  {Docker: "it's $x"},
		"a\nb":                     {},
		strings.Repeat("a", 1<<16): {Compose: strings.Repeat("a", 1<<16)},
	} {
		for _, syntax := range []Syntax{"", Docker, Compose} {
			f, err := ParseFile("env", []byte("B=1"), syntax)
			require.NoError(t, err)
			written, possible := want[syntax]
			if err := f.Set("A", value); !possible {
				require.ErrorContains(t, err, "A ")
				continue
			}
			require.Equal(t, "B=1\nA="+written+"\n", string(f.Bytes()))
			again, err := ParseFile("env", f.Bytes(), syntax)
			require.NoError(t, err)
			require.Equal(t, value, again.Env()["A"])
		}
	}
}

func TestAPlaceholderIsNeverCopiedAsText(t *testing.T) {
	f, err := ParseFile("env", []byte("A=${SECRET}\n"), "")
	require.NoError(t, err)
	require.ErrorContains(t, f.Set("B", f.Env()["A"]), "B is filled in")
}
