// Command migrator moves a live Apache Kafka cluster from ZooKeeper to KRaft.
package main

import (
	"context"
	"os"
	"os/signal"
	"syscall"

	"kraftbridge/internal/cli"
)

func main() {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	code := cli.Run(ctx, os.Args[1:], os.Stdin, os.Stdout, os.Stderr)
	stop()
	os.Exit(code)
}
