// Command fetch copies the locked jars of each Kafka release on its command line into DIR/VERSION, replacing what is
// there. They come from the user's cache, which Maven fills on first use.
package main

import (
	"context"
	"log"
	"os"
	"path/filepath"

	"kraftbridge/testenv"
)

func main() {
	log.SetFlags(0)
	if len(os.Args) < 3 {
		log.Fatal("usage: fetch DIR VERSION...")
	}
	for _, version := range os.Args[2:] {
		if err := fetch(version, filepath.Join(os.Args[1], version)); err != nil {
			log.Fatal(err)
		}
	}
}

func fetch(version, dir string) error {
	release, err := testenv.Resolve(context.Background(), version, os.Stderr)
	if err != nil {
		return err
	}
	if err := os.RemoveAll(dir); err != nil {
		return err
	}
	return os.CopyFS(dir, os.DirFS(release.Libs()))
}
