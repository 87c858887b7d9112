package cli

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestCutoverCommandLines(t *testing.T) {
	dir := t.TempDir()
	file := filepath.Join(dir, "server.properties")
	require.NoError(t, os.WriteFile(file, []byte("\ufefflog.dirs = "+dir+"\r\n"), 0o600))
	for line, want := range map[string]struct {
		code int
		text string
	}{
		"cutover":                                       {exitUsage, "want a step"},
		"cutover prepar --dir x":                        {exitUsage, "want a step"},
		"cutover build --dir x":                         {exitUsage, `"zookeeper" not set`},
		"cutover build --dir= --zookeeper=":             {exitUsage, "--dir: name a directory"},
		"cutover build --dir x --zookeeper=":            {exitUsage, "--zookeeper: want"},
		"cutover undo --file " + file + ".no":           {exitFailed, "no such file"},
		"cutover undo --file " + file:                   {exitOK, "not prepared"},
		"cutover undo -o json --dry-run --file " + file: {exitOK, `"dry_run": true`},
		"rehearse --route cutover --rollback":           {exitUsage, "takes none of"},
		"rehearse --route cutover --to 3.9.2":           {exitUsage, "ends on 4.0 or later"},
	} {
		var out strings.Builder
		assert.Equal(t, want.code, Run(t.Context(), strings.Fields(line), nil, &out, &out), line)
		assert.Contains(t, out.String(), want.text, line)
	}
}
