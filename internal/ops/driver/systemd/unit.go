// Package systemd is the ssh driver's work on one host. It runs there as root, and goes on if the connection is cut.
package systemd

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"maps"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"kraftbridge/internal/ops/driver/agent"
	"kraftbridge/internal/ops/driver/shell"
)

// unit is a service as systemd has loaded it, drop-ins included.
type unit struct {
	name string
	// shown has the properties that systemctl prints on one line each.
	shown       map[string]string
	environment []string
	files       []string // of the environment
	start       []string
}

func loadUnit(ctx context.Context, name string) (*unit, error) {
	out, err := shell.Read(ctx, nil, "systemctl", "show",
		"--property=Id,LoadState,User,Group,SupplementaryGroups,WorkingDirectory,RootDirectory,RootImage,DynamicUser,ExecStop,EnvironmentFiles",
		"--property=Requires,Requisite,BindsTo,PartOf,DropInPaths", "--", name)
	if err != nil {
		return nil, err
	}
	lines := strings.Split(string(out), "\n")
	u := &unit{shown: agent.ParseEnv(lines)}
	if u.name = u.shown["Id"]; u.shown["LoadState"] != "loaded" {
		return nil, fmt.Errorf("systemd has no unit %s: correct ssh.broker.ID", name)
	}
	if u.shown["RootDirectory"]+u.shown["RootImage"] != "" || u.shown["DynamicUser"] == "yes" {
		return nil, fmt.Errorf("%s runs in a root directory or under a user of its own, out of this driver's sight: use a hook", name)
	}
	for _, line := range lines {
		if file, is := strings.CutPrefix(line, "EnvironmentFiles="); is && file != "" {
			file, _, _ = strings.Cut(file, " (ignore_errors=")
			u.files = append(u.files, file)
		}
	}
	// Only busctl quotes these so that they can be read back.
	const manager = "org.freedesktop.systemd1"
	if out, err = shell.Read(ctx, nil, "busctl", "call", manager, "/org/freedesktop/systemd1", manager+".Manager", "LoadUnit", "s", u.name); err != nil {
		return nil, err
	}
	if out, err = shell.Read(ctx, nil, "busctl", "get-property", manager, quotedStrings(string(out))[0], manager+".Service", "Environment", "ExecStart"); err != nil {
		return nil, err
	}
	environment, start, _ := strings.Cut(string(out), "\n")
	if fields := strings.Fields(start); len(fields) < 4 || fields[1] != "1" {
		return nil, fmt.Errorf("%s does not have exactly one ExecStart: use a hook", name)
	}
	words := quotedStrings(start) // the program, and then its arguments from the zeroth on
	u.environment, u.start = quotedStrings(environment), slices.Delete(words, 1, 2)
	return u, nil
}

var quoted = regexp.MustCompile(`"(\\.|[^"\\])*"`)

func quotedStrings(line string) (words []string) {
	for _, word := range quoted.FindAllString(line, -1) {
		// Go knows all of C's escapes but \' within double quotes.
		word, _ = strconv.Unquote(strings.NewReplacer(`\\`, `\\`, `\'`, `'`).Replace(word))
		words = append(words, word)
	}
	return words
}

// quote makes a word one argument or assignment of a unit file. A $ keeps its meaning, which it has only in a command.
func quote(word string) string {
	return `"` + strings.NewReplacer(`\`, `\\`, `"`, `\"`, "\n", `\n`, "%", "%%").Replace(word) + `"`
}

func environmentFile(env map[string]string) (text []byte) {
	for _, name := range slices.Sorted(maps.Keys(env)) {
		text = fmt.Appendf(text, "%s=\"%s\"\n", name, strings.NewReplacer(`\`, `\\`, `"`, `\"`, "$", `\$`, "`", "\\`").Replace(env[name]))
	}
	return text
}

// place has systemd build the unit's user and environment, as it does for the server. more counts as a drop-in's
// variables would. They all go through a file, since anyone can read a command line.
func (u *unit) place(more map[string]string) agent.Place {
	return func(ctx context.Context, stdin io.Reader) ([]byte, error) {
		self, err := os.Executable()
		if err != nil {
			return nil, err
		}
		env, own := agent.ParseEnv(u.environment), "/run/kraftbridge-"+rand.Text()
		maps.Copy(env, more)
		if err := os.WriteFile(own, environmentFile(env), 0o600); err != nil {
			return nil, err
		}
		defer os.Remove(own)
		argv := []string{"systemd-run", "--quiet", "--wait", "--pipe", "--collect"}
		for _, name := range []string{"User", "Group", "SupplementaryGroups"} {
			if value := u.shown[name]; value != "" {
				argv = append(argv, "--property="+name+"="+value)
			}
		}
		if dir := strings.TrimLeft(u.shown["WorkingDirectory"], "!-"); dir != "" {
			argv = append(argv, "--property=WorkingDirectory=-"+dir)
		}
		for _, file := range append([]string{own}, u.files...) {
			argv = append(argv, "--property=EnvironmentFile=-"+file)
		}
		return shell.Read(ctx, stdin, append(argv, "--", self, "agent")...)
	}
}

// launch is how a unit starts Kafka: the script and the file, as ExecStart writes them.
type launch struct{ script, file string }

var launchPattern = regexp.MustCompile(`(?:^|[\s;&'"])([^\s;&'"]*kafka-server-start(?:\.sh)?)['"]?\s+(?:-daemon\s+)?['"]?([^\s;&'"<>|]+)['"]?(\s+--override)?`)

// parseLaunch reads a plain command, or one within "sh -c".
func parseLaunch(start []string) (launch, error) {
	matches := launchPattern.FindAllStringSubmatch(strings.Join(start, " "), -1)
	switch {
	case len(matches) != 1:
		return launch{}, errors.New("its ExecStart does not name kafka-server-start and a file: start Kafka from the unit itself, or use a hook")
	case matches[0][3] != "":
		return launch{}, errors.New("its ExecStart has --override, which no step can change: move those settings into the file")
	}
	return launch{matches[0][1], matches[0][2]}, nil
}

// server is a Kafka process that a unit of this host runs.
type server struct{ pid, unit, file, logs string }

var logsOption = regexp.MustCompile("\x00-Dkafka\\.logs\\.dir=(/[^\x00]*)")

func servers() (found []server) {
	processes, _ := filepath.Glob("/proc/[0-9]*") // the pattern is valid
	for _, proc := range processes {
		cmdline, _ := os.ReadFile(proc + "/cmdline") // it may just have ended
		cgroup, _ := os.ReadFile(proc + "/cgroup")
		file, _ := agent.ParseProcess(string(cmdline), "").File()
		if unit := serviceName.FindSubmatch(cgroup); file != "" && unit != nil {
			s := server{pid: filepath.Base(proc), unit: string(unit[1]), file: file}
			if logs := logsOption.FindSubmatch(cmdline); logs != nil {
				s.logs = string(logs[1])
			}
			found = append(found, s)
		}
	}
	return found
}

var serviceName = regexp.MustCompile(`(?m)/([^/\n]+\.service)$`)
