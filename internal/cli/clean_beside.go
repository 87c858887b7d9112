package cli

import (
	"context"
	"errors"
	"fmt"
	"math"
	"os"
	"os/exec"
	"strconv"
	"syscall"
	"time"

	"github.com/rs/zerolog"

	"kraftbridge/internal/base/wait"
	"kraftbridge/internal/kafka/config"
	"kraftbridge/internal/kafka/props"
	"kraftbridge/internal/ops/clean"
	"kraftbridge/internal/ops/transition"
	zkclient "kraftbridge/internal/zk/client"
)

// besideFlag gives `clean` the process of a stock controller, beside which it waits for the decommission.
const besideFlag = "beside"

// nodeSettings reads a node's file without judging it: after the handover most of it no longer matters.
func nodeSettings(file string) (*props.Props, error) {
	document, err := props.Read(file)
	if err != nil {
		return nil, err
	}
	return document.Settings(), nil
}

// startCleaner leaves a process behind, since this one is about to become stock Kafka. No failure may prevent that.
func startCleaner(e *env, file string) {
	p, err := nodeSettings(file)
	var item *clean.Item
	if err == nil {
		item, err = clean.OfNode(config.MetadataDir(p))
	}
	if err == nil && !item.Empty() {
		var self string
		if self, err = os.Executable(); err == nil {
			err = startOrphan(self, "clean", "--"+besideFlag, strconv.Itoa(os.Getpid()), "--", file)
		}
	}
	if err != nil {
		e.log.Warn().Err(err).Msg("the bridge's files will stay; after the decommission run `migrator clean` here")
	}
}

// startOrphan starts a program that init will reap. A JVM reaps only the children that it started itself.
func startOrphan(program ...string) error {
	shell := exec.Command("/bin/sh", append([]string{"-c", `"$@" &`, "sh"}, program...)...)
	shell.Stderr = os.Stderr
	return shell.Run()
}

// awaitExit returns once that process has ended, or ctx has.
func awaitExit(ctx context.Context, pid int) {
	process, err := os.FindProcess(pid)
	for err == nil && !errors.Is(process.Signal(syscall.Signal(0)), os.ErrProcessDone) {
		err = wait.For(ctx, 200*time.Millisecond)
	}
}

// cleanBeside ends once the node's directory is clean, or with the controller, whose next start brings it back.
func cleanBeside(ctx context.Context, e *env, file string, controller int) error {
	p, err := nodeSettings(file)
	if err != nil {
		return err
	}
	dir := config.MetadataDir(p)
	_, clusterID, ok := clean.HandedOver(dir)
	if !ok {
		return fmt.Errorf("%s has not been handed over", dir)
	}
	id, err := p.Int("node.id", 0, 0, math.MaxInt32)
	if err != nil {
		return err
	}
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	go func() {
		awaitExit(ctx, controller)
		cancel()
	}()
	cleaner := transition.Cleaner{ClusterID: clusterID, NodeID: int32(id), Clean: func() error {
		item, err := clean.OfNode(dir)
		if err != nil {
			return err
		}
		return item.Remove()
	}}
	attempt := func() error {
		conn, err := zkclient.Connect(ctx, p.String("zookeeper.connect", ""), p, zerolog.Nop())
		if err != nil {
			return err
		}
		defer conn.Close()
		cleaner.Tree, cleaner.Session = conn, conn.SessionID
		return cleaner.Run(ctx)
	}
	hourly := e.log.Sample(&zerolog.BurstSampler{Burst: 1, Period: time.Hour})
	for {
		err := attempt()
		if item, unread := clean.OfNode(dir); unread == nil && item.Empty() {
			e.log.Info().Str("dir", dir).Msg("the bridge's database and dumps are removed")
			return nil
		}
		if wait.For(ctx, 2*time.Second) != nil {
			return nil // the controller has stopped
		}
		hourly.Warn().Err(err).Msg("cannot clean up after the decommission; still trying. If ZooKeeper is gone for good, run `migrator clean` here")
	}
}
