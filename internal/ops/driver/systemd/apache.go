package systemd

import (
	"context"
	"errors"
	"path/filepath"

	nodeconfig "kraftbridge/internal/bridge/config"
	"kraftbridge/internal/kafka/logdirs"
	"kraftbridge/internal/kafka/props"
)

// ownNode does work on the node, unless none is installed. One that is not has no log and is stopped, so only a start fails.
func (h *host) ownNode(starts bool, work func(file []byte) error) error {
	switch file, err := h.installed(); {
	case file != nil, err == nil && h.DryRun:
		return work(file)
	case err == nil && starts:
		return errors.New("no node is installed here: correct the cluster file")
	default:
		return err
	}
}

func (h *host) startNode(ctx context.Context) error {
	return h.ownNode(true, func([]byte) error { return h.systemctl(ctx, "enable", "--now", nodeUnit) })
}

// stopNode also keeps a reboot from starting it.
func (h *host) stopNode(ctx context.Context) error {
	return h.ownNode(false, func([]byte) error { return h.systemctl(ctx, "disable", "--now", nodeUnit) })
}

func (h *host) emptyNode(context.Context) error {
	return h.ownNode(false, func([]byte) error {
		if exists(stockFile) {
			return errors.New("this node has been handed over, and holds the cluster's metadata")
		}
		contents, _ := filepath.Glob(h.Node.Dir + "/*")
		return h.remove(append([]string{filepath.Join(h.Node.Dir, logdirs.MetaFile)}, contents...)...)
	})
}

// finalizeNode restarts it without the migration flag, on the release in Home.
func (h *host) finalizeNode(ctx context.Context) error {
	return h.ownNode(true, func(file []byte) error {
		document, err := props.Parse(nodeFile, file)
		owner, start, runErr := h.runsAs(ctx)
		if err := errors.Join(err, runErr); err != nil {
			return err
		}
		if !exists(stockFile) {
			if err := h.write(stockFile, owner, nodeconfig.Stock(document).Bytes()); err != nil {
				return err
			}
		}
		if err := h.write(unitFile, public, nodeUnitText(h.Node, start+" "+stockFile)); err != nil {
			return err
		}
		return errors.Join(h.systemctl(ctx, "daemon-reload"), h.systemctl(ctx, "restart", nodeUnit))
	})
}

// spareDropIn stays after the migration, as the controller does.
const spareDropIn = "release-0-stop.conf"

// spareNode takes out an ExecStop that signals every Kafka on the host. Without it systemd sends the broker the same signal.
func (h *host) spareNode(ctx context.Context) error {
	b, err := loadBroker(ctx, h.Unit)
	if err != nil || !b.stopsAll() {
		return err
	}
	if err := h.write(b.dropInPath(spareDropIn), public, []byte("[Service]\nExecStop=\n")); err != nil {
		return err
	}
	return h.systemctl(ctx, "daemon-reload")
}
