package props

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/magiconair/properties"
	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"
)

// dialects holds every way of writing a setting. A test with the kafka tag has
// Java read the same file.
const dialects = "testdata/dialects.properties"

func parsed(t require.TestingT, text string) *Document {
	document, err := Parse("f", []byte(text))
	require.NoError(t, err)
	return document
}

func written(t *testing.T, name, text string) string {
	path := filepath.Join(t.TempDir(), name)
	require.NoError(t, os.WriteFile(path, []byte(text), 0o600))
	return path
}

func TestDialects(t *testing.T) {
	want := map[string]string{
		"equals": "1", "colon": "2", "blank": "3", "spaced": "4 ", "double": "= 5", "bare": "", "twice": "last",
		"list": "a,b,c", "splitkey": "6", "after.comment": "7", "even": `c:\`, "hash": "a#b", "key with:=": "8",
		"escapes": "\t\n q", "latin": "café", "unicode": "é😀", "reference": "${not.expanded}", "ends.blank": "x", "last": "z",
	}
	data, err := os.ReadFile(dialects)
	require.NoError(t, err)
	for _, eol := range []string{"\n", "\r\n", "\r"} {
		for _, mark := range []string{"", bom} {
			text := strings.ReplaceAll(string(data), "\n", eol)
			document := parsed(t, mark+text)
			require.Equal(t, want, document.Unresolved().values, "%q %q", eol, mark)
			require.Equal(t, text, string(document.Bytes()))
			require.Equal(t, "f:14", document.Unresolved().Where("splitkey"))
		}
	}
}

func TestUnreadableFilesSayWhy(t *testing.T) {
	for text, want := range map[string]string{
		"a=1\npassword=C:\\users\\hunter2":  `f:2: \u is not followed by four hex digits`,
		"a=\\u12":                           `f:1: \u is not`,
		"\xff\xfea\x00=\x001\x00":           "UTF-16",
		strings.Repeat("#", maxFileBytes+1): "larger than 4 MiB",
	} {
		_, err := Load(written(t, "f", text))
		require.ErrorContains(t, err, want)
		require.NotContains(t, err.Error(), "hunter2")
	}
}

func TestTypedValues(t *testing.T) {
	p := parsed(t, "n = 12 \nb=TRUE\nl=a, ,b ,\nbad=1x\nssl.key.password=hunter2\n").Unresolved()
	n, err := p.Int("n", 0, 0, 12)
	require.NoError(t, err)
	require.EqualValues(t, 12, n)
	b, err := p.Bool("b", false)
	require.NoError(t, err)
	require.True(t, b)
	require.Equal(t, []string{"a", "b"}, p.List("l"))

	_, err = p.Int("n", 0, 0, 11)
	require.EqualError(t, err, `f:1: n: "12" is not valid: want a whole number from 0 to 11`)
	_, err = p.Bool("bad", false)
	require.EqualError(t, err, `f:4: bad: "1x" is not valid: want true or false`)
	_, err = p.Bool("ssl.key.password", false)
	require.EqualError(t, err, "f:5: ssl.key.password: the value is not valid: want true or false")

	var none *Props
	require.Equal(t, "x", none.String("n", "x"))
}

const providers = `config.providers=f,d,e,j
config.providers.f.class=org.apache.kafka.common.config.provider.FileConfigProvider
config.providers.d.class=org.apache.kafka.common.config.provider.DirectoryConfigProvider
config.providers.e.class=org.apache.kafka.common.config.provider.EnvVarConfigProvider
config.providers.j.class=com.example.Vault
`

func TestProviders(t *testing.T) {
	secrets := written(t, "secrets", "k=pässword\nagain=${e:PROPS_TEST}\n")
	dir := filepath.Dir(written(t, "token", "tok\n"))
	t.Setenv("PROPS_TEST", "env")
	p, err := Load(written(t, "f", providers+
		"a=${f:"+secrets+":k}/${e:PROPS_TEST}\nb=${d:"+dir+":token}\nc=${other:x}\nd=${f:"+secrets+":again}\n"))
	require.NoError(t, err)
	for key, want := range map[string]string{"a": "pässword/env", "b": "tok", "c": "${other:x}", "d": "${e:PROPS_TEST}"} {
		require.Equal(t, want, p.String(key, ""))
	}
	_, err = p.Int("b", 0, 0, 1)
	require.NotContains(t, err.Error(), "tok", "whatever a provider gives may be secret")

	for line, want := range map[string]string{
		"a=${f:" + secrets + ":none}":   `has no key "none"`,
		"a=${f:" + secrets + ".gone:k}": "no such file",
		"a=${d:" + dir + ":../token}":   "want ${PROVIDER:DIRECTORY:FILE_NAME}",
		"a=${e:PROPS_TEST_UNSET}":       "PROPS_TEST_UNSET is not set",
		"a=${j:x}":                      `"com.example.Vault" cannot run here`,
		"a=${e:PROPS_TEST}\nconfig.providers.e.param.allowlist.pattern=PROPS":     "does not match",
		"a=${f:" + secrets + ":k}\nconfig.providers.f.param.allowed.paths=" + dir: "is outside",
	} {
		_, err := Load(written(t, "f", providers+line))
		require.ErrorContains(t, err, "f:6: a: ")
		require.ErrorContains(t, err, want)
	}
}

func TestEditKeepsTheRest(t *testing.T) {
	document := parsed(t, "# caf\xe9\r\na : 1\r\nb=x,\\\r\n  y\r\nc=1\r\n\r\nc=2\r\nd=open\\")
	document.Set("a", "1")
	document.Set("b", "two\nlines")
	document.Remove("c")
	document.Set("e", ` C:\é`)
	require.Equal(t, "# caf\xe9\r\na : 1\r\nb=two\\nlines\r\n\r\nd=open\\\r\n\r\ne=\\ C:\\\\\\u00E9\r\n", string(document.Bytes()))
	require.Equal(t, "open", parsed(t, string(document.Bytes())).Unresolved().String("d", ""))
}

// Another implementation must read back what the editor writes. It cannot join
// surrogate pairs, so the text stays within the basic plane.
func TestFormatIsReadBackByAnotherParser(t *testing.T) {
	text := rapid.StringOfN(rapid.RuneFrom([]rune("ab \t\r\n\\=:#!u${}é\u20ac")), 1, 12, -1)
	rapid.Check(t, func(t *rapid.T) {
		key, value := text.Draw(t, "key"), text.Draw(t, "value")
		loader := properties.Loader{Encoding: properties.ISO_8859_1, DisableExpansion: true}
		theirs, err := loader.LoadBytes([]byte(Format(key, value)))
		require.NoError(t, err)
		require.Equal(t, map[string]string{key: value}, theirs.Map())
		require.Equal(t, theirs.Map(), parsed(t, Format(key, value)).Unresolved().values)
	})
}

func TestMarkedStepsNestAndUndo(t *testing.T) {
	const original = "# top\r\na=0\r\na=1,\\\r\n   2\r\nb=2\r\n"
	document := parsed(t, original)
	document.Marked("one").Set("a", "3")
	document.Marked("one").Set("c", "4")
	first := string(document.Bytes())
	document.Marked("two").Set("c", "5")
	document.Marked("two").Set("c", "6")
	document.Marked("two").Remove("a")

	document = parsed(t, string(document.Bytes()))
	require.Equal(t, map[string]string{"b": "2", "c": "6"}, document.Unresolved().values)
	require.NoError(t, document.Marked("two").Undo())
	require.Equal(t, first, string(document.Bytes()))
	require.NoError(t, document.Marked("one").Undo())
	require.Equal(t, original, string(document.Bytes()))
}

func FuzzDocument(f *testing.F) {
	data, err := os.ReadFile(dialects)
	require.NoError(f, err)
	f.Add(string(data), "list", "x")
	f.Add("a=\\\r\\\xe9\\", "a", "\\")
	f.Fuzz(func(t *testing.T, text, key, value string) {
		document, err := Parse("f", []byte(text))
		if err != nil || strings.Contains(text, "#kraftbridge") || strings.HasPrefix(text, bom+bom) {
			return
		}
		key, value = string([]rune(key)), trim(string([]rune(value)))
		before := document.Unresolved().values
		require.Equal(t, strings.TrimPrefix(text, bom), string(document.Bytes()))
		require.Equal(t, before, parsed(t, document.ASCII()).Unresolved().values)

		document.Marked("step").Set(key, value)
		edited := parsed(t, string(document.Bytes()))
		require.Equal(t, document.Unresolved().values, edited.Unresolved().values)
		require.Equal(t, value, edited.Unresolved().String(key, "absent"))
		require.NoError(t, edited.Marked("step").Undo())
		require.Equal(t, before, edited.Unresolved().values)
	})
}
