package compare_test

import (
	"bytes"
	"context"
	"crypto/rand"
	"encoding/json"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/stretchr/testify/require"

	"kraftbridge/internal/cli"
	"kraftbridge/internal/ops/compare"
	"kraftbridge/internal/zk/znode"
	"kraftbridge/kraftwriter"
	"kraftbridge/metadata"
	"kraftbridge/zktree"
)

const (
	clusterID     = "HYM-lfgvTN68zf3vcBYsdA" // that of the samples
	encoderSecret = "lab-encoder-secret"
)

// outcome is what a run of the command left.
type outcome struct {
	code           int
	stdout, stderr string
}

func runVerify(ctx context.Context, args ...string) outcome {
	var stdout, stderr bytes.Buffer
	code := cli.Run(ctx, append([]string{"verify"}, args...), strings.NewReader(""), &stdout, &stderr)
	return outcome{code, stdout.String(), stderr.String()}
}

// report runs the command for its JSON, and insists on the exit code.
func report(ctx context.Context, t require.TestingT, code int, args ...string) *compare.Report {
	out := runVerify(ctx, append(args, "--output", "json")...)
	require.Equal(t, code, out.code, "%s%s", out.stdout, out.stderr)
	var r compare.Report
	require.NoError(t, json.Unmarshal([]byte(out.stdout), &r))
	return &r
}

func writeFile(t require.TestingT, dir, name, content string) string {
	path := filepath.Join(dir, name)
	require.NoError(t, os.WriteFile(path, []byte(content), 0o600))
	return path
}

// dirView writes image as a controller's directory, in place of any that is there.
func dirView(t require.TestingT, dir string, image *metadata.Image) string {
	dir = filepath.Join(dir, "log")
	require.NoError(t, os.RemoveAll(dir))
	data, err := kraftwriter.AppendBatches(nil, kraftwriter.Position{Epoch: 1}, image.Level(), [][]metadata.Record{slices.Collect(image.Records())})
	require.NoError(t, err)
	require.NoError(t, os.MkdirAll(dir+"/__cluster_metadata-0", 0o700))
	writeFile(t, dir, "__cluster_metadata-0/00000000000000000000.log", string(data))
	writeFile(t, dir, "meta.properties", "cluster.id="+clusterID)
	return "dir:" + dir
}

func dumpView(t require.TestingT, dir string, tree zktree.Reader, options zktree.DumpOptions) string {
	var buf bytes.Buffer
	options.Roots, options.ClusterID = []string{"/"}, clusterID
	_, err := zktree.WriteDump(context.Background(), &buf, tree, options)
	require.NoError(t, err)
	return "dump:" + writeFile(t, dir, "znodes.dump", buf.String())
}

// znodesOf lays image out as Kafka would in ZooKeeper.
func znodesOf(t require.TestingT, image *metadata.Image) *zktree.Memory {
	tree := zktree.NewMemory()
	tree.Set(znode.ClusterIDPath, []byte(`{"version":"1","id":"`+clusterID+`"}`))
	tree.Set(znode.ProducerIDsPath, znode.EncodeProducerIDs(image.NextProducerID()))
	for topic := range image.Topics() {
		tree.Set(znode.TopicPath(topic.Name), znode.TopicOf(image, topic).Encode())
	}
	for p := range image.Partitions() {
		tree.Put(zktree.Node{Path: znode.StatePath(p.Topic.Name, p.Index), Data: znode.StateOf(p, 1).Encode(), Version: p.PartitionEpoch})
	}
	for acl := range image.ACLs() {
		tree.Set(znode.ACLPath(acl.Resource()), znode.EncodeACLs(znode.ACLsOf(image, acl.Resource()), nil))
	}
	for token := range image.Tokens() {
		tree.Set(znode.TokenPath(token.TokenID), znode.EncodeToken(token, nil))
	}
	for path, values := range configZnodes(t, image) {
		tree.Set(path, znode.Config{Values: values}.Encode())
	}
	return tree
}

// ciphertexts spares the tests most of the key derivations, which are slow by design.
var ciphertexts = map[string]string{}

func encrypt(t require.TestingT, password string) string {
	if ciphertexts[password] == "" {
		ciphertext, err := znode.NewEncoder(encoderSecret, "").Encrypt(password, rand.Reader)
		require.NoError(t, err)
		ciphertexts[password] = ciphertext
	}
	return ciphertexts[password]
}

func configZnodes(t require.TestingT, image *metadata.Image) map[string]map[string]string {
	configs := map[string]map[string]string{}
	set := func(path, key, value string, err error) {
		require.NoError(t, err)
		if configs[path] == nil {
			configs[path] = map[string]string{}
		}
		configs[path][key] = value
	}
	for resource := range image.ConfigResources() {
		for key, value := range image.Config(resource) {
			if znode.IsPassword(key) {
				value = encrypt(t, value)
			}
			set(znode.ConfigPath(resource), key, value, nil)
		}
	}
	for entity := range image.QuotaEntities() {
		for key, quota := range image.Quotas(entity) {
			value, err := znode.EncodeQuota(key, quota)
			set(znode.EntityPath(entity), key, value, err)
		}
	}
	for credential := range image.Credentials() {
		set(znode.EntityPath(znode.UserEntity(credential.Name)), credential.Mechanism.String(), znode.EncodeCredential(credential), nil)
	}
	return configs
}
