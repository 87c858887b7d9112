//go:build kafka && long

package rehearsal

import (
	"bytes"
	"encoding/base64"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"kraftbridge/internal/test/realtest"
	"kraftbridge/zktree"
)

func TestSecuredBySCRAMWithRollback(t *testing.T) { rehearseSecured(t, SCRAM, true) }
func TestSecuredByMutualTLS(t *testing.T)         { rehearseSecured(t, MutualTLS, false) }
func TestSecuredByKerberos(t *testing.T)          { rehearseSecured(t, Kerberos, false) }

// recorder stands in for migrator and keeps all that it prints, but for the properties file that config is asked for.
const recorder = `#!/bin/sh
real='%s' kept='%s'/$1.$$
case $1 in
serve) exec "$real" "$@" ;;
config) exec "$real" "$@" 2>"$kept.err" ;;
esac
"$real" "$@" >"$kept.out" 2>"$kept.err"
code=$?
cat "$kept.out"; cat "$kept.err" >&2
exit $code
`

func rehearseSecured(t *testing.T, security Security, rollback bool) {
	opts, env, printed := testOptions(t, "3.9.2", "4.2.2"), realtest.Env(t), t.TempDir()
	script := filepath.Join(t.TempDir(), "migrator")
	require.NoError(t, os.WriteFile(script, fmt.Appendf(nil, recorder, opts.Migrator, printed), 0o700))
	opts.Migrator, opts.Security = script, security
	t.Log(env.Dir)

	r := &run{plan: Plan{Options: opts, Rollback: rollback, Progress: t.Output()}, env: env, result: Result{From: "3.9.2", To: "4.2.2"}}
	err := r.perform(t.Context(), r.script())
	r.close()
	var verdict bytes.Buffer
	r.result.WriteText(&verdict)
	t.Log(verdict.String())
	require.NoError(t, err)
	assert.True(t, r.result.Passed)

	secrets := secretsOf(t, r)
	require.NoError(t, os.WriteFile(filepath.Join(printed, "verdict"), verdict.Bytes(), 0o600))
	requireNoSecret(t, secrets, printed+"/*", printed+"/status.*.out", printed+"/plan.*.out",
		env.Dir+"/node-*.log", env.Dir+"/commands.log", env.Dir+"/plan.html", env.Dir+"/plan.md",
		printed+"/run.*.out", env.Dir+"/journal.jsonl", env.Dir+"/report.*", env.Dir+"/run.properties")
	requirePrivate(t, secrets, r.lab)
}

var storedSecret = regexp.MustCompile(`(?:salt|stored_key|server_key)=([^,"]+)|encryptedPassword:([^,"]+)`)

// secretsOf lists every password and key of a rehearsal, and what ZooKeeper held of them: as text and as bytes.
func secretsOf(t *testing.T, r *run) []string {
	l := r.lab
	secrets := append(slices.Clone(l.setUp.secrets), l.encoderSecret, l.tokenSecret, l.keystore.Password,
		r.seeds.password, r.seeds.keystore.Password, r.changes.login.Pass)
	binary := [][]byte{r.seeds.token.HMAC, r.changes.token.HMAC}

	archive, err := os.Open(l.path("znodes.archive"))
	require.NoError(t, err)
	defer archive.Close()
	tree, _, err := zktree.ReadDump(archive)
	require.NoError(t, err)
	require.NoError(t, zktree.Walk(t.Context(), tree, secretZnodes, func(node zktree.Node) error {
		for _, m := range storedSecret.FindAllStringSubmatch(string(node.Data), -1) {
			value, err := base64.StdEncoding.DecodeString(m[1] + m[2])
			require.NoError(t, err, node.Path)
			binary = append(binary, value)
		}
		return nil
	}))
	require.GreaterOrEqual(t, len(binary), 2+2*3+initialBrokers, "two tokens, two credentials, and each broker's password")
	for _, value := range binary {
		secrets = append(secrets, string(value), base64.RawStdEncoding.EncodeToString(value), fmt.Sprintf("%x", value), fmt.Sprintf("%d", value))
	}
	return secrets
}

func holdsSecret(t *testing.T, secrets []string, path string) bool {
	data, err := os.ReadFile(path)
	require.NoError(t, err)
	return slices.ContainsFunc(secrets, func(secret string) bool { return bytes.Contains(data, []byte(secret)) })
}

func requireNoSecret(t *testing.T, secrets []string, patterns ...string) {
	for _, pattern := range patterns {
		paths, err := filepath.Glob(pattern)
		require.NoError(t, err)
		assert.NotEmpty(t, paths, pattern)
		for _, path := range paths {
			assert.False(t, holdsSecret(t, secrets, path), "%s holds a secret", path)
		}
	}
}

// requirePrivate also shows that the search finds secrets where they belong.
func requirePrivate(t *testing.T, secrets []string, l *Lab) {
	roots := []string{l.path("znodes.archive")}
	for _, n := range l.Nodes {
		roots = append(roots, n.Dir)
	}
	var holders []string
	for _, root := range roots {
		require.NoError(t, filepath.Walk(root, func(path string, info fs.FileInfo, err error) error {
			if err != nil || info.IsDir() {
				return err
			}
			holds := holdsSecret(t, secrets, path)
			if holds {
				holders = append(holders, info.Name())
			}
			if holds || path == root || strings.HasPrefix(info.Name(), "kraftbridge") {
				assert.Equal(t, fs.FileMode(0o600), info.Mode(), path)
			}
			return nil
		}))
	}
	assert.Subset(t, holders, []string{"znodes.archive", "kraftbridge-stock.properties"})
	assert.NotContains(t, holders, "kraftbridge.db", "the nodes clean up after the decommission")
}
