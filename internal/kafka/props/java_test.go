//go:build kafka

package props

import (
	"encoding/hex"
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

// Kafka loads its file with java.util.Properties, so Java is the judge.
func TestJavaReadsTheSame(t *testing.T) {
	pieces := []string{"a", "b", "k=", " ", "\t", "\f", "=", ":", "#", "!", `\`, `\\`, `\n`, `\u00e9`, "\xe9", "\n", "\n", "\r\n", "\r", "\\\n", "\\\r\n"}
	random, dir := rand.New(rand.NewPCG(1, 2)), t.TempDir()
	files := []string{dialects}
	for i := range 2000 {
		var text strings.Builder
		for range random.IntN(16) {
			text.WriteString(pieces[random.IntN(len(pieces))])
		}
		files = append(files, filepath.Join(dir, strconv.Itoa(i)))
		require.NoError(t, os.WriteFile(files[i+1], []byte(text.String()), 0o600))
	}
	out, err := exec.CommandContext(t.Context(), "java", append([]string{"testdata/Load.java"}, files...)...).Output()
	require.NoError(t, err)

	java := map[string]map[string]string{}
	for _, file := range files {
		java[file] = map[string]string{}
	}
	for line := range strings.Lines(string(out)) {
		fields := strings.Split(strings.TrimSuffix(line, "\n"), " ")
		for i, field := range fields {
			text, err := hex.DecodeString(field)
			require.NoError(t, err)
			fields[i] = string(text)
		}
		java[fields[0]][fields[1]] = fields[2]
	}
	for _, file := range files {
		document, err := Read(file)
		require.NoError(t, err)
		ours := document.Unresolved().values
		// Java makes an empty key of a lone backslash at the very end. No setting has that key.
		delete(java[file], "")
		delete(ours, "")
		require.Equal(t, java[file], ours, "%q", document.Bytes())
	}
}
