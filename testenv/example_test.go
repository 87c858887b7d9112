//go:build kafka

package testenv_test

import (
	"context"
	"fmt"
	"io"
	"log"
	"os"

	"kraftbridge/testenv"
)

func Example() {
	if err := startZooKeeper(context.Background()); err != nil {
		log.Fatal(err)
	}
	// Output: standalone
}

func startZooKeeper(ctx context.Context) error {
	release, err := testenv.Resolve(ctx, "3.9.2", io.Discard)
	if err != nil {
		return err
	}
	dir, err := os.MkdirTemp("", "example-")
	if err != nil {
		return err
	}
	defer os.RemoveAll(dir)
	env, err := testenv.New(dir)
	if err != nil {
		return err
	}
	defer env.Close() // ends every process
	ensemble, err := env.StartZooKeeper(ctx, release, testenv.ZooKeeperOptions{})
	if err != nil {
		return err
	}
	mode, err := ensemble.Nodes[0].Mode()
	fmt.Println(mode)
	return err
}
