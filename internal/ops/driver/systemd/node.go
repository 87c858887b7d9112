package systemd

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"

	"kraftbridge/deploy"
	"kraftbridge/internal/base/statefile"
	"kraftbridge/internal/kafka/config"
	"kraftbridge/internal/kafka/logdirs"
	"kraftbridge/internal/kafka/props"
	"kraftbridge/internal/ops/clean"
	"kraftbridge/internal/ops/driver/shell"
)

const (
	nodeUnit  = "kafka-controller.service"
	unitFile  = unitDir + "/" + nodeUnit
	envFile   = "/etc/default/kafka-controller"
	logDir    = "/var/log/kafka-controller"
	configDir = "/etc/kafka-controller"
	// nodeFile is written first and removed last, so it says whose the rest is.
	nodeFile  = configDir + "/migration.properties"
	stockFile = configDir + "/controller.properties"
	program   = Dir + "/.migrator"
)

// Node is the one on this host.
type Node struct {
	ID                 int32
	Voters             string
	Address, User, Dir string
	File               []byte
	Env                map[string]string
	// Apache means that the node is Kafka's own migration controller.
	Apache bool
}

// heading begins a node's file, and so the stock controller's.
func (h *host) heading() []byte {
	file := props.New("")
	file.Comment("A controller of cluster " + h.Agent.ClusterID)
	return file.Bytes()
}

// installed returns the node's file, or nil. Anything else in its way is an error.
func (h *host) installed() ([]byte, error) {
	for _, path := range []string{nodeFile, stockFile} {
		file, err := props.Read(path)
		if errors.Is(err, fs.ErrNotExist) {
			continue
		} else if err != nil {
			return nil, err
		}
		if !bytes.HasPrefix(file.Bytes(), h.heading()) {
			return nil, fmt.Errorf("%s is not of cluster %s: correct the cluster file, or choose another host", path, h.Agent.ClusterID)
		}
		if p := file.Unresolved(); p.String(config.QuorumVoters, "") != h.Node.Voters || config.MetadataDir(p) != h.Node.Dir {
			return nil, fmt.Errorf("%s is of a node with other voters or another directory: correct the cluster file, or choose another host", path)
		}
		return file.Bytes(), nil
	}
	return nil, nil
}

func (h *host) readNode(context.Context) (err error) {
	h.answer.File, err = h.installed()
	return err
}

// claimable is installed, and also refuses a host on which a new node would take what is another's.
func (h *host) claimable(ctx context.Context) ([]byte, error) {
	if file, err := h.installed(); file != nil || err != nil {
		return file, err
	}
	if entries, _ := os.ReadDir(h.Node.Dir); len(entries) > 0 {
		return nil, fmt.Errorf("%s is not empty, and a node starts on an empty directory: name another in ssh.controller.dir", h.Node.Dir)
	}
	out, err := shell.Read(ctx, nil, "systemctl", "show", "--property=LoadState", nodeUnit)
	if err == nil && (!strings.Contains(string(out), "not-found") || exists(envFile) || exists(logDir)) {
		return nil, fmt.Errorf("%s, %s or %s exists, and is not this migration's: remove it, or choose another host", nodeUnit, envFile, logDir)
	}
	return nil, err
}

// runsAs returns the access of the node's files, and the start script in Home.
func (h *host) runsAs(ctx context.Context) (owner statefile.Access, start string, _ error) {
	start, startErr := startIn(h.Home)
	out, err := shell.Read(ctx, nil, "id", "-u", "--", h.Node.User)
	if err != nil {
		err = fmt.Errorf("there is no user %s: add one with useradd --system, or set ssh.controller.user", h.Node.User)
	} else {
		owner.UID, err = strconv.Atoi(strings.TrimSpace(string(out)))
	}
	owner.GID, owner.Mode = -1, 0o600
	return owner, start, errors.Join(err, startErr)
}

func (h *host) besideNode(ctx context.Context) error {
	_, err := h.claimable(ctx)
	_, start, runErr := h.runsAs(ctx)
	if err := errors.Join(err, runErr); err != nil {
		return err
	}
	if h.Agent.Probe.Start != "" {
		h.Agent.Probe.Start = start
	}
	return h.ask(ctx, &unit{shown: map[string]string{"User": h.Node.User}}, h.Agent)
}

// installNode leaves the files of a node that has them as they are.
func (h *host) installNode(ctx context.Context) error {
	file, err := h.claimable(ctx)
	owner, start, runErr := h.runsAs(ctx)
	if err := errors.Join(err, runErr); err != nil {
		return err
	}
	if exists(stockFile) {
		return fmt.Errorf("%s is a stock controller's: this host has been through a migration", stockFile)
	}
	if file == nil {
		if err := h.write(nodeFile, owner, append(h.heading(), h.Node.File...)); err != nil {
			return err
		}
	}
	if !exists(unitFile) {
		if err := h.writeNode(ctx, start); err != nil {
			return err
		}
	}
	if meta := filepath.Join(h.Node.Dir, logdirs.MetaFile); h.Node.Apache && !exists(meta) {
		// The file's protocol version gives the metadata version, so this is all that kafka-storage.sh would have to write.
		if err := h.write(meta, owner, fmt.Appendf(nil, "version=1\n%s\nnode.id=%d\n", props.Format("cluster.id", h.Agent.ClusterID), h.Node.ID)); err != nil {
			return err
		}
	}
	return errors.Join(h.systemctl(ctx, "daemon-reload"), h.systemctl(ctx, "enable", "--now", nodeUnit))
}

func (h *host) writeNode(ctx context.Context, start string) error {
	self, err := os.Executable()
	if err != nil {
		return err
	}
	if h.Java != "" {
		h.Node.Env["JAVA_HOME"] = h.Java
	}
	if err := errors.Join(
		h.Shell.Do(ctx, "install", "-d", "-m", "700", "-o", h.Node.User, h.Node.Dir), h.Shell.Do(ctx, "ln", "-f", self, program),
		h.write(envFile, statefile.Private(), environmentFile(h.Node.Env)),
	); err != nil {
		return err
	}
	if h.Node.Apache {
		return h.write(unitFile, public, nodeUnitText(h.Node, start+" "+nodeFile))
	}
	return h.write(unitFile, public, nodeUnitText(h.Node, program+" serve --config "+nodeFile+" -- "+start))
}

var (
	// ownLines are those of the shipped unit that speak of the bridge, or of a directory that the cluster file chooses.
	ownLines    = regexp.MustCompile(`(?m)^(#|StateDirectory).*\n`)
	unitSetting = regexp.MustCompile(`(?m)^(Description|User|ExecStart)=.*`)
)

func nodeUnitText(n Node, command string) []byte {
	values := map[string]string{"Description": "Kafka controller", "User": n.User, "ExecStart": command + "\nReadWritePaths=" + n.Dir}
	return []byte(unitSetting.ReplaceAllStringFunc(ownLines.ReplaceAllString(deploy.Unit, ""), func(line string) string {
		key, _, _ := strings.Cut(line, "=")
		return key + "=" + values[key]
	}))
}

// settleNode needs no restart: the process is the stock controller already. After each change a reboot would start it.
func (h *host) settleNode(ctx context.Context) error {
	file, err := h.installed()
	if file == nil && err == nil && !h.DryRun {
		return errors.New("no node is installed here: correct the cluster file")
	}
	owner, start, runErr := h.runsAs(ctx)
	if err := errors.Join(err, runErr); err != nil {
		return err
	}
	var stock []byte
	path, _, handedOver := clean.HandedOver(h.Node.Dir)
	if handedOver {
		if stock, err = props.ReadBounded(path); err != nil {
			return err
		}
	} else if !exists(stockFile) && !h.DryRun {
		return fmt.Errorf("this node has not been handed over: start %s, which joins the others", nodeUnit)
	}
	if handedOver || h.DryRun {
		if err := h.write(stockFile, owner, stock); err != nil {
			return err
		}
	}
	if err := h.write(unitFile, public, nodeUnitText(h.Node, start+" "+stockFile)); err != nil {
		return err
	}
	if err := h.systemctl(ctx, "daemon-reload"); err != nil {
		return err
	}
	ours, _ := filepath.Glob(h.Node.Dir + "/*kraftbridge*") // the directory's name has no pattern
	return h.remove(append(ours, nodeFile)...)
}

func (h *host) removeNode(ctx context.Context) error {
	if file, err := h.installed(); file == nil {
		return err
	}
	if _, _, handedOver := clean.HandedOver(h.Node.Dir); handedOver || exists(stockFile) {
		return errors.New("this node has been handed over, and holds the cluster's metadata")
	}
	if exists(unitFile) {
		if err := h.systemctl(ctx, "disable", "--now", nodeUnit); err != nil {
			return err
		}
	}
	contents, _ := filepath.Glob(h.Node.Dir + "/*")
	if err := h.remove(append(contents, unitFile, envFile, logDir)...); err != nil {
		return err
	}
	if err := errors.Join(h.systemctl(ctx, "daemon-reload"), h.remove(nodeFile)); err != nil || h.DryRun {
		return err
	}
	_, _ = os.Remove(h.Node.Dir), os.Remove(configDir) // unless one is a mount point, or holds the operator's files
	return nil
}
