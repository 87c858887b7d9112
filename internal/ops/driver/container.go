package driver

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"os"
	"path"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"time"

	"kraftbridge/internal/base/statefile"
	"kraftbridge/internal/base/wait"
	"kraftbridge/internal/kafka/config"
	"kraftbridge/internal/kafka/image"
	"kraftbridge/internal/kafka/logdirs"
	"kraftbridge/internal/kafka/props"
	"kraftbridge/internal/kafka/release"
	"kraftbridge/internal/ops/driver/agent"
	"kraftbridge/internal/ops/stepconfig"
)

// migrator is where deploy/image/Dockerfile puts it. An image's PATH may lack that.
const migrator = "/usr/local/bin/migrator"

// A node's volume, in a container.
const (
	nodeVolume  = "/var/lib/kraft"
	nodeDataDir = nodeVolume + "/data"
	nodeLogDir  = nodeVolume + "/logs"
	// handedFile is the stock controller's, as the handover has written it.
	handedFile = nodeDataDir + "/kraftbridge-stock.properties"
	// sweepNode removes the bridge's files from beside a stock controller.
	sweepNode = "rm -rf " + nodeDataDir + "/kraftbridge* " + nodeDataDir + "/.kraftbridge*"
)

// inside runs a program in a container that is running.
type inside func(ctx context.Context, argv ...string) ([]byte, error)

// original is a broker's container as it was before any step. Each step's variables are made from this, and so
// depend on no earlier step.
type original struct {
	Layout image.Layout
	// Env is the container's own, and File what the image and any wrapper have made of it.
	Env  image.Env
	File []byte
	// Wrapped has the keys that a wrapper sets, and Options its KAFKA_OPTS.
	Wrapped []string
	Options string
	User    string // UID:GID

	ID        int32
	ClusterID string
}

const (
	separator = "\n--kraftbridge--\n"
	// describe needs only what every image has. Its arguments are the images' markers.
	describe = `for p in /proc/[0-9]*; do if tr '\0' '\n' <$p/cmdline | grep -qx -e kafka.Kafka -e io.confluent.support.metrics.SupportedKafka; then ` +
		`for f in $p/cmdline $p/environ /proc/self/environ; do cat $f; printf '\n--kraftbridge--\n'; done; ` +
		`echo $(id -u):$(id -g); for m; do [ ! -e $m ] || echo $m; done; break; fi; done 2>/dev/null`
)

// capture returns [agent.ErrNotKafka] for any other container, and the broker's ids also if it is not understood.
func capture(ctx context.Context, in inside) (*original, error) {
	argv := []string{"sh", "-c", describe, "sh"}
	for _, layout := range image.Layouts {
		argv = append(argv, layout.Marker)
	}
	out, err := in(ctx, argv...)
	parts := strings.Split(string(out), separator)
	if len(parts) != 4 {
		return nil, errors.Join(agent.ErrNotKafka, err)
	}
	jvm, facts := agent.ParseProcess(parts[0], parts[1]), strings.Fields(parts[3])
	o := &original{Env: agent.ParseProcess("", parts[2]).Env, Options: jvm.Env["KAFKA_OPTS"], User: facts[0]}
	file, unfit := jvm.File()
	if o.File, err = in(ctx, "cat", file); err != nil {
		return nil, err
	}
	if err := o.identify(ctx, in); err != nil {
		return nil, err
	}
	i := slices.IndexFunc(image.Layouts, func(l image.Layout) bool { return slices.Contains(facts, l.Marker) })
	if i < 0 || unfit != nil {
		return o, cmp.Or(unfit, errors.New("its image is not built on Apache's, Confluent's or Bitnami's: use a hook"))
	}
	o.Layout = image.Layouts[i]
	c := o.Layout.Convention
	own := c.Effective(o.Env)
	for key, value := range c.Settings(jvm.Env) {
		if value != own[key] {
			o.Wrapped = append(o.Wrapped, key)
		}
	}
	if connect := o.settings().String("zookeeper.connect", ""); connect == "" || o.settings().String("process.roles", "") != "" {
		return o, errors.New("it is not in ZooKeeper mode, and there is no record of what it was: run this with the state of the run that moved it, or use a hook")
	} else if connect != c.Settings(o.Env)["zookeeper.connect"] {
		return o, errors.New("it takes zookeeper.connect from a file or a script, and this driver changes only variables: move its settings into those, or use a hook")
	}
	return o, nil
}

func (o *original) identify(ctx context.Context, in inside) error {
	file, err := props.Parse("the broker's file", o.File)
	if err != nil {
		return err
	}
	bare := props.New("") // an image's comments would fill a Secret
	for _, key := range file.Keys() {
		bare.Set(key, file.Unresolved().String(key, ""))
	}
	o.File = bare.Bytes()
	out, err := in(ctx, "cat", path.Join(o.logDirs()[0], logdirs.MetaFile))
	if err != nil {
		return err
	}
	meta, err := props.Parse(logdirs.MetaFile, out)
	if err != nil {
		return err
	}
	o.ClusterID = meta.Unresolved().String("cluster.id", "")
	o.ID, _, err = config.BrokerID(meta.Unresolved())
	return err
}

func (o *original) settings() *props.Props { return o.document("", o.Env).Unresolved() }
func (o *original) logDirs() []string {
	if dirs := config.LogDirs(o.settings()); len(dirs) > 0 {
		return dirs
	}
	return []string{"/tmp/kafka-logs"}
}

// document is the original file, with what the operator has changed in the variables since.
func (o *original) document(source string, now image.Env) *props.Document {
	file, _ := props.Parse(source, o.File) // it was parsed when it was read
	c := o.Layout.Convention
	for _, edit := range props.Compare(props.FromMap("", c.Settings(o.Env)), props.FromMap("", c.Settings(now))) {
		if edit.Now == nil {
			file.Remove(edit.Key)
		} else {
			file.Set(edit.Key, *edit.Now)
		}
	}
	return file
}

// checkMounts refuses a container that would lose its logs when it is replaced, or ignore its variables.
// lasting tells of each mount whether it outlives the container.
func (o *original) checkMounts(lasting map[string]bool) error {
	for target := range lasting {
		if target == o.Layout.File || o.Layout.Convention == image.Bitnami && strings.HasSuffix(strings.TrimSuffix(target, "/server.properties"), "/bitnami/kafka/config") {
			return fmt.Errorf("its settings are mounted at %s, and this driver changes only variables: move them into those, or use a hook", target)
		}
	}
	for _, dir := range o.logDirs() {
		at := path.Clean(dir)
		for _, mounted := lasting[at]; !mounted && at != path.Dir(at); _, mounted = lasting[at] {
			at = path.Dir(at)
		}
		if !lasting[at] {
			return fmt.Errorf("its log directory %s is on no volume that outlives the container, so a restart would lose the records: move it to one first", dir)
		}
	}
	return nil
}

// fromOriginal lists the steps that lead from the original file to a step's.
var fromOriginal = map[string][]string{"mirror": {"mirror"}, "kraft": {"kraft"}, "rollback": {"mirror", "rollback"}, "zookeeper": {"mirror", "zookeeper"}}

var errOldImage = errors.New("brokers older than " + release.Kafka36.String() + " must first run an image of Kafka 3.9, with the variables that `migrator config upgrade` gives")

// request completes one for the agent, which runs in the target's image with the variables env.
func (o *original) request(r agent.Request, source string, env image.Env) (agent.Request, error) {
	r.File, r.Source, r.ClusterID = o.document(source, env).Bytes(), source, o.ClusterID
	r.Env = merged(r.Env, map[string]string{"KAFKA_OPTS": o.Options})
	if r.Step == nil {
		return r, nil
	}
	step := *r.Step
	if step.Names = fromOriginal[r.Step.Last().Name]; step.Names == nil {
		return r, errOldImage
	}
	if step.Trial = ""; r.Step.Trial != "" && step.Last().EntersKRaft {
		step.Trial = o.Layout.Start
	}
	r.Step = &step
	return r, nil
}

// edit turns a step's change into variables. With shared, they serve several brokers, and so leave the id alone.
func (o *original) edit(env image.Env, step agent.Step, change props.Change, shared bool) (image.Edit, error) {
	if shared || slices.Contains(o.Wrapped, "broker.id") {
		change = agent.Shared(change)
	}
	for _, e := range change {
		if slices.Contains(o.Wrapped, e.Key) {
			return nil, fmt.Errorf("%s has to change, but the container's command sets it: move it into a variable", e.Key)
		}
	}
	// Another image may have another default, which it would format.
	given := o.Layout.Convention.Settings(env)
	if step.Last().EntersKRaft && given["log.dirs"]+given["log.dir"] == "" && !slices.Contains(o.Wrapped, "log.dirs") {
		change = append(slices.Clip(change), props.Edit{Key: "log.dirs", Now: new(strings.Join(o.logDirs(), ","))})
	}
	return o.Layout.Convention.Edit(env, change, o.ClusterID)
}

func (o *original) secret(variable, value string) bool {
	key, isSetting := o.Layout.Convention.Key(variable)
	return isSetting && stepconfig.MaybeSecret(key, value)
}

// shown gives an edit without its secrets.
func (o *original) shown(edit image.Edit) (lines []string) {
	for _, variable := range slices.Sorted(maps.Keys(edit)) {
		switch value := edit[variable]; {
		case value == nil:
			lines = append(lines, "remove  "+variable)
		case o.secret(variable, *value):
			lines = append(lines, "set     "+variable+"="+props.Masked)
		default:
			lines = append(lines, "set     "+variable+"="+*value)
		}
	}
	return lines
}

// forget is the command that removes a broker's copy of the nodes' log.
func (o *original) forget() []string {
	argv := []string{"rm", "-rf", "--"}
	for _, dir := range append(o.logDirs(), o.settings().List("metadata.log.dir")...) {
		argv = append(argv, path.Join(dir, logdirs.MetadataLog))
	}
	return argv
}

// probe checks the target's image, and from its network what a node must reach.
func (o *original) probe(n node, to release.Release, reach []string) agent.Request {
	files := []string{o.Layout.Marker}
	for _, match := range javaAgent.FindAllStringSubmatch(o.Options, -1) { // the trial leaves these out
		files = append(files, match[1])
	}
	return agent.Request{Env: n.env, Probe: &agent.Probe{Start: o.Layout.Start, To: to, Files: files, Dial: reach, Node: n.file}}
}

var javaAgent = regexp.MustCompile(`-javaagent:([^=\s]+)`)

// uses reports whether a node reads any file under the mounts. One file may name another, so it then gets them all.
// A plugin may be in any of them.
func (n node) uses(targets []string) bool {
	file, _ := props.Parse("", n.file) // the agent has made it
	return len(config.Plugins(file.Unresolved())) > 0 || slices.ContainsFunc(targets, func(target string) bool { return strings.Contains(string(n.file)+n.env["KAFKA_OPTS"], target) })
}

func merged(under, over map[string]string) map[string]string {
	all := map[string]string{}
	maps.Copy(all, under)
	maps.Copy(all, over)
	return all
}

// alone keeps the hooks of one rack from editing what they share at the same time.
func (j job) alone(ctx context.Context, edit func() error) error {
	if j.shell.DryRun {
		return edit()
	}
	if err := os.MkdirAll(j.file.StateDir, 0o700); err != nil {
		return err
	}
	lock, err := statefile.Await(ctx, filepath.Join(j.file.StateDir, "driver.lock"))
	if err != nil {
		return err
	}
	defer statefile.Unlock(lock) //nolint:errcheck // the process's end unlocks too
	return edit()
}

// until waits for something that the platform does by itself.
func (j job) until(ctx context.Context, look func() (obstacle string, err error)) error {
	return wait.Until(ctx, wait.Options{Patience: j.file.Timeout, Every: 500 * time.Millisecond}, look)
}
