package jaas

import (
	"testing"

	"github.com/stretchr/testify/require"
)

const file = "\ufeff// brokers\r\nKafkaServer {\r\n" +
	"  a.b.Plain REQUIRED /* user_x=\"y\"\n */ username = admin\n" +
	`  password="a//b \"c\" \\ \t\101\q é;" user_a-b='it"s' "user_c@d"="";` + "\n" +
	"  a.b.Krb5 optional useKeyTab=True;\n};\ninternal.KafkaServer { };"

func TestParseFile(t *testing.T) {
	sections, err := ParseFile(file)
	require.NoError(t, err)
	require.Equal(t, map[string][]Module{
		"KafkaServer": {
			{"a.b.Plain", map[string]string{"username": "admin", "password": "a//b \"c\" \\ \tAq é;", "user_a-b": `it"s`, "user_c@d": ""}},
			{"a.b.Krb5", map[string]string{"useKeyTab": "True"}},
		},
		"internal.KafkaServer": nil,
	}, sections)
	require.True(t, sections["KafkaServer"][1].Flag("useKeyTab"))
}

func TestErrorsGiveTheLineAndNoToken(t *testing.T) {
	for text, want := range map[string]string{
		"A {\n m required p=\"s3cret\"\n};":    "line 3: want OPTION",
		"A {\n m required p=\"s3cret;\n};":     "line 2: want a value in double quotes",
		"A {\n m s3cret;\n};":                  "line 2: want required",
		"A { m required p=s3cret!; };":         "line 1: want OPTION",
		"A { m required; }":                    "line 1: want '};'",
		"A { };\n/*\n*/A { };":                 "line 3: a second section",
		"m required password=\"s3cret\";\n\n ": "line 1: want a section's name",
	} {
		_, err := ParseFile(text)
		require.ErrorContains(t, err, want)
		require.NotContains(t, err.Error(), "s3cret")
	}
	_, err := ParseModules("m required; }")
	require.ErrorContains(t, err, "class")
}

func FuzzParse(f *testing.F) {
	f.Add(file)
	f.Add(`m required a="b";`)
	f.Fuzz(func(t *testing.T, text string) {
		for _, err := range []error{second(ParseFile(text)), second(ParseModules(text))} {
			if err != nil {
				require.Regexp(t, `^line \d+: `, err.Error())
			}
		}
	})
}

func second[T any](_ T, err error) error { return err }

func FuzzTextReadsBack(f *testing.F) {
	f.Add("user_a@b.c", "x\"; /* \\101 \r\n é")
	f.Add("9 lives", "")
	f.Fuzz(func(t *testing.T, option, value string) {
		module := Module{"a.B", map[string]string{option: value}}
		back, err := ParseModules(module.Text())
		require.NoError(t, err)
		require.Equal(t, []Module{module}, back)
	})
}
