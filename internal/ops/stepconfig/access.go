package stepconfig

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"kraftbridge/internal/base/statefile"
	"kraftbridge/internal/kafka/config"
	"kraftbridge/internal/kafka/logdirs"
	"kraftbridge/internal/kafka/props"
)

// AccessFor decides who may read a step's file: whoever could read the file that it replaces, or else its source, but
// never everyone if it brings a secret. note is empty unless that takes a right away.
func AccessFor(path, source string, file *props.Document) (access statefile.Access, note string, err error) {
	access, err = statefile.AccessOf(path)
	if errors.Is(err, fs.ErrNotExist) {
		access, note = accessOfNew(path, source, file)
		return access, note, nil
	} else if err != nil || !access.Public() {
		return access, "", err
	}
	old, err := props.Read(path)
	if err != nil {
		return access, "", fmt.Errorf("--write replaces only a properties file: %w", err)
	}
	secrets := strings.Join(newSecrets(old, file), ", ")
	switch kafka, known := kafkasOwn(file); {
	case secrets == "":
		return access, "", nil
	case known && kafka.UID == access.UID:
		access.Mode &^= 0o007
		return access, fmt.Sprintf("%s gains a secret (%s), so its mode is now %04o. Kafka's user owns it, and can still read it.", path, secrets, access.Mode), nil
	}
	return access, "", fmt.Errorf("everyone can read %s, and it would gain a secret (%s): give it to Kafka's user or group, run chmod o-rwx on it, and repeat this", path, secrets)
}

func accessOfNew(path, source string, file *props.Document) (access statefile.Access, note string) {
	access, err := statefile.AccessOf(source)
	if info, _ := os.Stat(source); err != nil || !info.Mode().IsRegular() || os.Geteuid() != 0 { // only root can give a file away
		return statefile.Private(), ""
	}
	if !access.Public() || len(newSecrets(props.New(source), file)) == 0 {
		return access, ""
	}
	if kafka, known := kafkasOwn(file); known {
		return statefile.Access{UID: kafka.UID, GID: kafka.GID, Mode: 0o600}, ""
	}
	if access.Mode = 0o600; access.UID == 0 {
		note = path + " holds secrets, so only root can read it: give it to the user that runs the server."
	}
	return access, note
}

// kafkasOwn returns the access of a file that the server wrote, and so tells its user.
func kafkasOwn(file *props.Document) (access statefile.Access, known bool) {
	for _, dir := range config.LogDirs(file.Settings()) {
		if access, err := statefile.AccessOf(filepath.Join(dir, logdirs.MetaFile)); err == nil {
			return access, true
		}
	}
	return access, false
}

// newSecrets lists the keys of after that show a secret which before does not. The marks of both count.
func newSecrets(before, after *props.Document) (keys []string) {
	known := secrets(before)
	for value, key := range secrets(after) {
		if known[value] == "" {
			keys = append(keys, key)
		}
	}
	slices.Sort(keys)
	return slices.Compact(keys)
}

// secrets maps each secret that a file shows to a key that has it.
func secrets(file *props.Document) map[string]string {
	found := map[string]string{}
	for _, p := range []*props.Props{undone(file, markDynamic, markKRaft, markCutover).Unresolved(), file.Unresolved()} {
		for _, key := range p.Keys() {
			if value := p.String(key, ""); value != "" && MaybeSecret(key, value) && !props.HasReference(value) {
				found[value] = key
			}
		}
	}
	return found
}
