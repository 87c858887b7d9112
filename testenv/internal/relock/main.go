// Command relock writes locks/VERSION.sha256 for each Kafka release on its command line, in the format of sha256sum.
// Run it through "go generate ./testenv".
package main

import (
	"context"
	"fmt"
	"log"
	"maps"
	"os"
	"path/filepath"
	"slices"

	"kraftbridge/testenv/internal/jars"
)

func main() {
	for _, version := range os.Args[1:] {
		if err := lock(version); err != nil {
			log.Fatal(err)
		}
		log.Printf("locked Kafka %s", version)
	}
}

func lock(version string) error {
	dir, err := os.MkdirTemp("", "kraftbridge-relock-")
	if err != nil {
		return err
	}
	defer os.RemoveAll(dir)
	if err := jars.Fetch(context.Background(), version, dir); err != nil {
		return err
	}
	sums, err := jars.Sums(dir)
	if err != nil {
		return err
	}
	var out []byte
	for _, name := range slices.Sorted(maps.Keys(sums)) {
		out = fmt.Appendf(out, "%s  %s\n", sums[name], name)
	}
	return os.WriteFile(filepath.Join("locks", version+".sha256"), out, 0o644)
}
