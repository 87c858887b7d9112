package kraftwriter

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strconv"
	"strings"

	"github.com/magiconair/properties"

	"kraftbridge/internal/base/statefile"
	"kraftbridge/metadata"
)

// identity is whom meta.properties says a directory belongs to.
type identity struct{ cluster, node string }

func readIdentity(dir string) (identity, error) {
	path := filepath.Join(dir, metaFile)
	data, err := os.ReadFile(path)
	if err != nil {
		return identity{}, err
	}
	loader := properties.Loader{Encoding: properties.ISO_8859_1, DisableExpansion: true}
	p, err := loader.LoadBytes(bytes.TrimPrefix(data, []byte("\ufeff")))
	if err != nil {
		return identity{}, fmt.Errorf("%s: %w", path, err)
	}
	get := func(key string) string { return strings.TrimSpace(p.GetString(key, "")) }
	return identity{cluster: get("cluster.id"), node: cmp.Or(get("node.id"), get("broker.id"))}, nil
}

// WriteMetaProperties formats a directory that [WriteLog] has filled, which
// lets stock Kafka start on it. It is atomic, and does nothing if dir is
// already formatted for the same cluster and node.
func WriteMetaProperties(dir string, d Directory) error {
	want := identity{cluster: d.ClusterID, node: strconv.Itoa(int(d.NodeID))}
	switch found, err := readIdentity(dir); {
	case err == nil && found == want:
		return statefile.SyncDir(dir)
	case err == nil:
		return fmt.Errorf("%s: %w, for node %s of cluster %s", dir, errFormatted, found.node, found.cluster)
	case !errors.Is(err, fs.ErrNotExist):
		return err
	}
	// On a formatted directory without a log, Kafka founds a new, empty cluster.
	if _, err := os.Stat(filepath.Join(dir, partitionDir, quorumStateFile)); err != nil {
		return fmt.Errorf("%s holds no finished log to format: %w", dir, err)
	}
	content, err := d.metaProperties()
	if err != nil {
		return err
	}
	temporary := filepath.Join(dir, metaFile+".tmp")
	if err := writeFile(temporary, bytes.NewReader(content)); err != nil {
		return err
	}
	if err := os.Rename(temporary, filepath.Join(dir, metaFile)); err != nil {
		return err
	}
	return statefile.SyncDir(dir)
}

func (d Directory) metaProperties() ([]byte, error) {
	if d.ClusterID == "" {
		return nil, errors.New("the cluster id is missing")
	}
	values := map[string]string{"version": "1", "cluster.id": d.ClusterID, "node.id": strconv.Itoa(int(d.NodeID))}
	if d.DirectoryID != (metadata.UUID{}) {
		if d.DirectoryID.Reserved() {
			return nil, fmt.Errorf("directory id %s is reserved", d.DirectoryID)
		}
		values["directory.id"] = d.DirectoryID.String()
	}
	p := properties.LoadMap(values)
	p.WriteSeparator = "="
	p.Sort()
	var content bytes.Buffer
	_, err := p.Write(&content, properties.ISO_8859_1)
	return content.Bytes(), err
}
