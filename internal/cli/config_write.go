package cli

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"kraftbridge/internal/logdirs"
	"kraftbridge/internal/privatefile"
	"kraftbridge/internal/props"
	"kraftbridge/internal/serverconfig"
	"kraftbridge/internal/stepconfig"
)

// accessFor decides who may read a step's file: whoever could read the file that it replaces, or else its source, but
// never everyone if it brings a secret. note is empty unless that takes a right away.
func accessFor(path, source string, file *props.Document) (access privatefile.Access, note string, err error) {
	access, err = privatefile.AccessOf(path)
	if errors.Is(err, fs.ErrNotExist) {
		return accessOfNew(source, file), "", nil
	} else if err != nil || !access.Public() {
		return access, "", err
	}
	old, err := props.Read(path)
	if err != nil {
		return access, "", fmt.Errorf("--write replaces only a properties file: %w", err)
	}
	secrets := strings.Join(stepconfig.NewSecrets(old, file), ", ")
	switch {
	case secrets == "":
		return access, "", nil
	case servesKafka(access, file):
		access.Mode &^= 0o007
		return access, fmt.Sprintf("%s gains a secret (%s), so its mode is now %04o. Kafka's user owns it, and can still read it.", path, secrets, access.Mode), nil
	}
	return access, "", fmt.Errorf("everyone can read %s, and it would gain a secret (%s): give it to Kafka's user or group, run chmod o-rwx on it, and repeat this", path, secrets)
}

func accessOfNew(source string, file *props.Document) privatefile.Access {
	access, err := privatefile.AccessOf(source)
	if info, _ := os.Stat(source); err != nil || !info.Mode().IsRegular() || os.Geteuid() != 0 { // only root can give a file away
		return privatefile.Private()
	}
	if access.Public() && len(stepconfig.NewSecrets(props.New(source), file)) > 0 {
		access.Mode = 0o600
	}
	return access
}

// servesKafka reports whether the server's user, who wrote the meta.properties of its log directories, is sure to be let in.
func servesKafka(access privatefile.Access, file *props.Document) bool {
	p, _ := file.ResolveSome()
	return slices.ContainsFunc(serverconfig.LogDirs(p), func(dir string) bool {
		owner, err := privatefile.AccessOf(filepath.Join(dir, logdirs.MetaFile))
		return err == nil && owner.UID == access.UID
	})
}
