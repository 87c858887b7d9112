package trial

import (
	"context"
	"errors"
	"fmt"
	"math"
	"net"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"kraftbridge/internal/kafka/config"
	"kraftbridge/internal/kafka/logdirs"
	"kraftbridge/internal/kafka/props"
	"kraftbridge/internal/kafka/release"
)

// What Kafka prints at the points where a trial ends. A start is never let past one, nor could it get past.
const (
	// A KRaft-mode server has validated its file, and has created no plugin but the config providers.
	atDirectories = "No readable meta.properties files found"
	// A KRaft-mode broker has built its listeners and its authorizer, and serves nothing until a controller answers.
	atQuorum = "Waiting for the controller to acknowledge that we are caught up"
	// A ZooKeeper-mode broker has validated its file, and builds the rest once ZooKeeper answers.
	atZooKeeper = "Waiting until connected."
)

// Broker tries a broker's file on the release that Command starts, beside the real broker.
type Broker struct {
	File    *props.Document
	Command []string // takes the file as its last argument
	// To is the release that a KRaft-mode file is for.
	To release.Release
}

// Verdict is what the release said of the file.
type Verdict struct {
	Version string `json:"version,omitempty"` // empty if the command did not get as far
	KRaft   bool   `json:"kraft"`             // if not, only the values were checked
	// Refusal is empty if the file is accepted. Secrets are masked.
	Refusal []string `json:"refusal"`
}

// Check returns an error if it has no verdict. No process and no file outlives it.
func (b Broker) Check(ctx context.Context) (verdict Verdict, err error) {
	p := b.File.Settings() // Kafka may have providers that this program lacks
	verdict = Verdict{KRaft: len(p.List("process.roles")) > 0, Refusal: []string{}}
	switch {
	case slices.Contains(p.List("process.roles"), "controller"):
		return verdict, p.Errorf("process.roles", "this is a controller's file: give a broker's")
	case slices.Contains(b.Command, "-daemon"):
		return verdict, errors.New("with -daemon, Kafka's start cannot be watched: leave it out")
	}
	s, err := newScratch(b.Command)
	if err != nil {
		return verdict, err
	}
	defer func() { err = errors.Join(err, s.close()) }()
	err = b.try(ctx, s, p, &verdict)
	if refused := (refusal{}); errors.As(err, &refused) {
		verdict.Refusal, err = mask(refused, secrets(p, slices.Concat(os.Environ(), b.Command))), nil
	}
	return verdict, err
}

// Kafka 3 may add its commit. Confluent's builds have its own numbers.
var versionLine = regexp.MustCompile(`(?m)^(\d+\.\d+)\.\d+\S*(?: \(Commit.*)?$`)

func (b Broker) try(ctx context.Context, s *scratch, p *props.Props, verdict *Verdict) error {
	printed, err := s.run(ctx, 0, "--version", versionLine)
	if err != nil {
		return err
	}
	version := versionLine.FindStringSubmatch(printed)
	verdict.Version, _, _ = strings.Cut(version[0], " ")
	binaries, err := release.ParseName(version[1])
	switch {
	case err != nil:
		return err
	case verdict.KRaft && binaries != b.To:
		return refusal{fmt.Sprintf("The command starts Kafka %s, and --to is %s: name the start script of that release.", verdict.Version, b.To)}
	case !verdict.KRaft && binaries >= release.Kafka40:
		return refusal{"The file has no process.roles, and Kafka 4 has no ZooKeeper mode: give the file that config kraft or config cutover makes."}
	case !verdict.KRaft:
		return s.start(ctx, binaries, isolated(b.File, p, s.dir, s.nowhere.Addr().String()), atZooKeeper)
	}
	// The first start judges the very values that the second must replace.
	if err := s.start(ctx, binaries, moved(b.File, p, s.dir), atDirectories); err != nil {
		return err
	}
	id, err := p.Int("node.id", 0, 0, math.MaxInt32)
	if err != nil {
		return err
	}
	file := isolated(b.File, p, s.dir, s.nowhere.Addr().String())
	if err := loadOnly(file, p); err != nil {
		return err
	}
	for _, dir := range config.LogDirs(file.Unresolved()) {
		meta := fmt.Appendf(nil, "version=1\nnode.id=%d\ncluster.id=%s\n", id, scratchCluster)
		if err := errors.Join(os.MkdirAll(dir, 0o700), os.WriteFile(filepath.Join(dir, logdirs.MetaFile), meta, 0o600)); err != nil {
			return err
		}
	}
	return s.start(ctx, binaries, file, atQuorum)
}

// scratchCluster is no real quorum's id, so none would take the trial's broker.
const scratchCluster = "kraftbridge-trial-0000"

// scratch is the place of one broker's trial.
type scratch struct {
	command []string
	dir     string
	janitor guard
	// nowhere stands for every server of the cluster, and never answers.
	nowhere net.Listener
}

func newScratch(command []string) (s *scratch, err error) {
	s = &scratch{command: slices.DeleteFunc(slices.Clone(command), disturbs.MatchString)}
	parent, err := filepath.Abs(os.TempDir())
	if err != nil || strings.ContainsAny(parent, " \t,") {
		return nil, fmt.Errorf("the scratch directory cannot be under %q: set TMPDIR to a path without spaces and commas", os.TempDir())
	}
	if s.dir, err = os.MkdirTemp(parent, "kraftbridge-trial-"); err != nil {
		return nil, err
	}
	if s.janitor, err = newGuard(`rm -rf -- "$1" || { sleep 1; rm -rf -- "$1"; }`, s.dir); err != nil {
		return nil, errors.Join(err, os.Remove(s.dir))
	}
	if s.nowhere, err = net.Listen("tcp", "127.0.0.1:0"); err != nil {
		return nil, errors.Join(err, s.janitor.fire())
	}
	return s, nil
}

func (s *scratch) close() error {
	s.nowhere.Close()
	if err := s.janitor.fire(); err != nil {
		return fmt.Errorf("remove %s, which holds the file's secrets: %w", s.dir, err)
	}
	return nil
}

func (s *scratch) start(ctx context.Context, binaries release.Release, file *props.Document, goal string) error {
	path := filepath.Join(s.dir, "server.properties")
	if err := os.WriteFile(path, file.Bytes(), 0o600); err != nil {
		return err
	}
	_, err := s.run(ctx, binaries, path, regexp.MustCompile(regexp.QuoteMeta(goal)))
	return err
}

// run returns what the command has printed once that matches goal, or a refusal if it gives up before.
func (s *scratch) run(ctx context.Context, binaries release.Release, argument string, goal *regexp.Regexp) (string, error) {
	for name, text := range logging {
		if err := os.WriteFile(filepath.Join(s.dir, name), []byte(text), 0o600); err != nil {
			return "", err
		}
	}
	kafka, err := start(s.command, environment(os.Environ(), s.dir, binaries), argument, filepath.Join(s.dir, "output"))
	if err != nil {
		return "", err
	}
	err = kafka.await(ctx, func() error {
		// A broker that has failed can take minutes to shut down.
		if printed := kafka.printed(); goal.MatchString(printed) || fatal.MatchString(printed) {
			return nil
		}
		return errors.New("the command has neither taken the file nor refused it")
	})
	kafka.kill()
	switch printed := kafka.printed(); {
	case goal.MatchString(printed):
		return printed, nil
	case err == nil || errors.Is(err, errEnded):
		return "", reason(printed, kafka.command.ProcessState.String())
	}
	return "", err
}
