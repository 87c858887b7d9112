package logdirs

import (
	"errors"
	"fmt"
	"path/filepath"

	"kraftbridge/internal/base/statefile"
	"kraftbridge/internal/kafka/props"
)

// Formatted returns those of dirs whose meta.properties has version 1, as kafka-storage writes it. A ZooKeeper-mode
// broker does not start on that: Kafka 3.6 never, and 3.7 to 3.9 only with the migration flag.
func Formatted(dirs []string) (formatted []string, err error) {
	for _, dir := range dirs {
		meta, err := ReadMeta(dir)
		if err != nil {
			return nil, err
		}
		if meta != nil && meta.Version == 1 {
			formatted = append(formatted, dir)
		}
	}
	return formatted, nil
}

// ForZooKeeper turns the meta.properties of each [Formatted] directory into version 0, and returns those directories.
// The ids stay. Kafka reads the file only when it starts, and takes version 0 in every mode, so the broker may be running.
func ForZooKeeper(dirs []string) ([]string, error) {
	formatted, err := Formatted(dirs)
	for i, dir := range formatted {
		if err := lowerVersion(filepath.Join(dir, MetaFile)); err != nil {
			return formatted[:i], fmt.Errorf("a ZooKeeper-mode broker needs version 0 of %s: %w", MetaFile, err)
		}
	}
	return formatted, err
}

func lowerVersion(path string) error {
	document, readErr := props.Read(path)
	access, statErr := statefile.AccessOf(path)
	if err := errors.Join(readErr, statErr); err != nil {
		return err
	}
	id, named := document.Unresolved().Get("node.id")
	if !named {
		return document.Unresolved().Errorf("node.id", "not set: add the broker's id")
	}
	document.Set("version", "0")
	document.Set("broker.id", id)
	document.Remove("node.id")
	return access.Write(path, document.Bytes())
}
