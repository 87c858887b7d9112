//go:build drivers

package drivers

import (
	"bufio"
	"bytes"
	"context"
	"flag"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"

	"kraftbridge/internal/kafka/props"
	"kraftbridge/internal/ops/driver/shell"
	"kraftbridge/internal/test/realtest"
	"kraftbridge/testenv"
	"kraftbridge/testenv/traffic"
)

var (
	migrator = flag.String("migrator", "../../../bin/migrator", "a static build")
	hosts    = flag.String("hosts", "", "three fresh hosts with systemd and Java 17, which ssh reaches and where sudo works")
	base     = flag.String("base", "local/base", "an image with bash and Java 17")
)

const (
	oldRelease = "3.9.2"
	newRelease = "4.2.2"
	// password has what a shell, Compose or Kubernetes would read otherwise.
	password = "pa$$-$(word) %h"
	patience = 5 * time.Minute
)

// suite is one cluster and its operator.
type suite struct {
	*testing.T
	dir string
	// init has the arguments of "migrator init" that are the platform's.
	init []string
	// quick has those that only shorten the test.
	quick   []string
	servers []string
	client  []kgo.Opt

	// state describes all that a migration may change, but for Kafka's data.
	state func() string
	// planned happens after the plan, and midRoll while one broker of three is in KRaft mode. Each may be nil.
	planned, midRoll func()
	// settled checks that the controllers are ordinary services, restarts them, and returns all that the servers' places hold.
	settled func() string
}

// newSuite's directory has a plain name, as an operator's would.
func newSuite(t *testing.T) *suite {
	dir, err := os.MkdirTemp("", "operator-")
	require.NoError(t, err)
	t.Cleanup(func() {
		if t.Failed() {
			t.Log("the operator's files are kept in", dir)
		} else {
			require.NoError(t, os.RemoveAll(dir))
		}
	})
	return &suite{T: t, dir: dir, quick: []string{"--set", "roll.settle.ms=1000"}}
}

// try runs a program in the operator's directory.
func (s *suite) try(stdin io.Reader, argv ...string) (string, error) {
	command := exec.Command(argv[0], argv[1:]...)
	command.Dir, command.Stdin = s.dir, stdin
	out, err := command.CombinedOutput()
	return string(out), err
}

func (s *suite) must(argv ...string) string {
	s.Helper()
	out, err := s.try(nil, argv...)
	require.NoError(s, err, "%s\n%s", argv, out)
	return out
}

func (s *suite) write(name, content string) {
	require.NoError(s, os.MkdirAll(filepath.Dir(filepath.Join(s.dir, name)), 0o755))
	require.NoError(s, os.WriteFile(filepath.Join(s.dir, name), []byte(content), 0o644))
}

func (s *suite) await(what string, check func() error) {
	s.Helper()
	ctx, cancel := context.WithTimeout(s.Context(), patience)
	defer cancel()
	require.NoError(s, testenv.Await(ctx, what, check))
}

func absolute(t *testing.T, path string) string {
	path, err := filepath.Abs(path)
	require.NoError(t, err)
	return path
}

// migratorUntil runs migrator, shows what it prints, and kills it at a line that has kill, unless that is empty.
func (s *suite) migratorUntil(kill string, args ...string) (out string, code int) {
	s.Helper()
	s.Log("$ migrator", strings.Join(args, " "))
	command := exec.CommandContext(s.Context(), absolute(s.T, *migrator), args...)
	pipe, err := command.StdoutPipe()
	require.NoError(s, err)
	command.Dir, command.Stderr = s.dir, command.Stdout
	require.NoError(s, command.Start())
	for lines := bufio.NewScanner(pipe); lines.Scan(); {
		s.Log(lines.Text())
		if out += lines.Text() + "\n"; kill != "" && strings.Contains(lines.Text(), kill) {
			require.NoError(s, command.Process.Kill())
			break
		}
	}
	_ = command.Wait() // the code tells
	require.NotContains(s, out, password)
	return out, command.ProcessState.ExitCode()
}

func (s *suite) migrator(args ...string) string {
	s.Helper()
	out, code := s.migratorUntil("", args...)
	require.Zero(s, code)
	return out
}

func (s *suite) run(args ...string) string {
	s.Helper()
	return s.migrator(append([]string{"run", "--cluster", "prod.properties"}, args...)...)
}

// killRun kills a run at a line, so that the next one must resume.
func (s *suite) killRun(at string, args ...string) {
	s.Helper()
	_, code := s.migratorUntil(at, append([]string{"run", "--cluster", "prod.properties"}, args...)...)
	require.Equal(s, -1, code, "it ended before %q", at)
}

// withApache has Kafka's own controller migrate.
func (s *suite) withApache() { s.init = append(s.init, "--controller", "apache") }

// migrate takes the cluster to the end under traffic. With back, it first goes half-way and all the way back.
func (s *suite) migrate(back bool) {
	load := s.startTraffic()
	before := s.state()
	if back {
		s.init = append(s.init, "--set", "dual.write.ms=2000")
	}
	s.migrator(slices.Concat([]string{"init", "--bootstrap-server", s.servers[0], "--write", "prod.properties"}, s.init, s.quick)...)
	file, err := props.Read(filepath.Join(s.dir, "prod.properties"))
	require.NoError(s, err)
	s.Log(string(file.Bytes()))
	require.NotContains(s, string(file.Bytes()), password)
	s.migrator("plan", "--cluster", "prod.properties")
	id := file.Unresolved().String("cluster.id", "")
	if s.planned != nil {
		s.planned()
	}
	if back {
		shown := s.run("--dry-run")
		require.Regexp(s, `(?i)roll-kraft: .*set +\S*process.roles=broker`, shown)
		require.Equal(s, before, s.state(), "init, plan and a dry run change nothing")
		s.goBack(before)
		s.killRun("roll-kraft: broker 2: ", "--confirm="+id)
		require.Regexp(s, `(?s)stay: until .*handover: done.*Finished, in phase decommissioned`, s.run("--confirm="+id))
	} else {
		// On a terminal, the README's third command asks for the id.
		out, err := s.try(strings.NewReader(id+"\n"), "script", "--quiet", "--return", "--command", shell.Line(absolute(s.T, *migrator), "run", "--cluster", "prod.properties"), os.DevNull)
		s.Log(out)
		require.NoError(s, err)
		require.Regexp(s, `(?s)type the cluster id.*Finished, in phase decommissioned`, out)
	}
	require.NotRegexp(s, `(?i)kraftbridge|migrator`, s.settled())
	s.await("the controllers", func() error {
		_, err := s.try(nil, absolute(s.T, *migrator), "status", "--cluster", "prod.properties")
		return err
	})
	require.Regexp(s, `(?s)(decommissioned +3 of 3.*){2}`, s.migrator("status", "prod.properties", "./prod.properties"))
	_, code := s.migratorUntil("", "run", "--cluster", "prod.properties", "--back")
	require.Equal(s, 3, code)
	require.NoError(s, load.AwaitProgress(s.Context()))
	report, err := load.Audit(s.Context())
	require.NoError(s, err)
	s.Logf("%+v %+v", report.Load, report.Pauses)
	require.NoError(s, report.Err())
}

func (s *suite) goBack(before string) {
	s.run("--until", "taken-over")
	s.migrator("verify", "--cluster", "prod.properties")
	require.Contains(s, s.run("--canary"), "brokers [2 3] left")
	require.Contains(s, s.migrator("status", "--cluster", "prod.properties"), "1: KRaft mode")
	if s.midRoll != nil {
		s.midRoll()
	}
	require.Regexp(s, `(?i)roll-rollback: .*remove-nodes: `, strings.ReplaceAll(s.run("--back", "--dry-run"), "\n", " "))
	s.killRun("roll-zookeeper: broker", "--back")
	require.Contains(s, s.run("--back"), "Undone")
	require.Equal(s, before, s.state(), "the way back leaves nothing")
}

func (s *suite) startTraffic() *traffic.Traffic {
	s.await("three brokers", func() error {
		client, err := kgo.NewClient(append([]kgo.Opt{kgo.SeedBrokers(s.servers...)}, s.client...)...)
		require.NoError(s, err)
		defer client.Close()
		cluster, err := kadm.NewClient(client).BrokerMetadata(s.Context())
		if err == nil && len(cluster.Brokers) < 3 {
			err = fmt.Errorf("there are %d", len(cluster.Brokers))
		}
		return err
	})
	ctx, cancel := context.WithTimeout(s.Context(), patience)
	defer cancel()
	load, err := traffic.Start(ctx, traffic.Config{Brokers: s.servers, Options: s.client})
	require.NoError(s, err)
	s.Cleanup(func() { load.Stop(s.Context()) })
	return load
}

// tar packs the stand-ins, and a release's jars as libs.
func (s *suite) tar(release string) io.Reader {
	libs := realtest.Release(s, release).Libs()
	archive, err := exec.Command("tar", "--create", "--dereference", "--owner=0", "--group=0", "--mode=a+rX", "--transform=s,^"+filepath.Base(libs)+",libs,",
		"--directory="+absolute(s.T, "testdata/images"), ".", "--directory="+filepath.Dir(libs), filepath.Base(libs)).Output()
	require.NoError(s, err)
	return bytes.NewReader(archive)
}

// image builds the stand-in for one of Kafka's images.
func (s *suite) image(convention, release string) string {
	tag := "stand-in/" + convention + "-kafka:" + release
	out, err := s.try(s.tar(release), "docker", "build", "--quiet", "--tag", tag, "--file", convention+"/Dockerfile", "--build-arg", "BASE="+*base, "--build-arg", "RELEASE="+release, "-")
	require.NoError(s, err, out)
	return tag
}
