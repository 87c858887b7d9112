package clusterfile

import (
	"maps"
	"regexp"
	"slices"
	"strings"
)

// SSHKeys are those of driver=ssh.
type SSHKeys struct {
	Brokers                     map[int32]Unit
	Nodes                       map[int32]string
	Home, UpgradeHome, JavaHome string
	NodeUser, NodeDir           string
	Sudo                        bool
	Options                     []string
}

// Unit is a systemd unit on an ssh destination.
type Unit struct{ Host, Name string }

// ComposeKeys are those of driver=compose.
type ComposeKeys struct {
	Project, Directory, Override, Image, ApacheImage string
	Files, EnvFiles                                  []string
	Brokers                                          map[int32]string
}

// KubernetesKeys are those of driver=kubernetes.
type KubernetesKeys struct {
	Context, Namespace, StatefulSet, Container string
	Image, NodeImage, ApacheImage, Storage     string
	Brokers                                    map[int32]string
}

var (
	// word cannot be taken for an option.
	word = regexp.MustCompile(`^[\w\[][\w.:@/+\]-]*$`)
	// plainPath means the same in a unit file, a shell script and a properties file.
	plainPath   = regexp.MustCompile(`^(/\.?[\w+-][\w.+-]*)+/?$`)
	hostAndUnit = regexp.MustCompile(`^[\w\[][\w.:@/\]-]*\s+\w[\w.:@\\-]*$`)
)

func (r *reader) word(key, fallback string) string {
	return r.matching(key, fallback, word, "one name, which does not begin with a dash")
}

func (r *reader) requiredWord(key string) string { return r.word(key, r.required(key)) }

func (r *reader) remotePath(key, fallback string) string {
	return strings.TrimSuffix(r.matching(key, fallback, plainPath, "a full path of letters, digits and . _ + -"), "/")
}

func (r *reader) brokers(driver string, read func(key string) string) map[int32]string {
	brokers := r.numbered(driver+".broker.", read)
	if len(brokers) == 0 {
		r.required(driver + ".broker.ID")
	}
	return brokers
}

func (r *reader) driverKeys(f *File) {
	if f.Driven() {
		r.required("cluster.id")
	}
	switch f.Driver {
	case Hook:
		if f.Hook = append([]string{r.String("hook", "")}, r.arguments("hook.arg.")...); strings.Contains(f.Hook[0], "/") {
			f.Hook[0] = r.path("hook")
		}
	case SSH:
		if f.SSH = r.ssh(); f.Apache && f.OwnsNodes() {
			r.required("ssh.upgrade.home")
		}
	case Compose:
		r.required("compose.files")
		f.Compose = ComposeKeys{
			Project: r.requiredWord("compose.project"), Directory: r.absolute(r.required("compose.directory")),
			Override: r.absolute(r.required("compose.override")), Image: r.requiredWord("compose.image"),
			Files: r.paths("compose.files"), EnvFiles: r.paths("compose.env.files"), Brokers: r.brokers(Compose, r.requiredWord),
			ApacheImage: r.apacheImage(f),
		}
		for _, file := range f.Compose.Files {
			if file == f.Compose.Override {
				r.fail("compose.override", "is also in compose.files, and would be overwritten: name a new file")
			}
		}
	case Kubernetes:
		f.Kubernetes = KubernetesKeys{
			Context: r.String("kubernetes.context", ""), Namespace: r.requiredWord("kubernetes.namespace"),
			StatefulSet: r.requiredWord("kubernetes.statefulset"), Container: r.requiredWord("kubernetes.container"),
			Image: r.requiredWord("kubernetes.image"), NodeImage: r.requiredWord("kubernetes.node.image"),
			Storage: r.word("kubernetes.node.storage", "10Gi"), Brokers: r.brokers(Kubernetes, r.requiredWord), ApacheImage: r.apacheImage(f),
		}
	}
}

func (r *reader) apacheImage(f *File) string {
	if !f.Apache {
		return ""
	}
	return r.requiredWord(f.Driver + ".apache.image")
}

func (r *reader) ssh() SSHKeys {
	s := SSHKeys{
		Brokers: map[int32]Unit{}, Nodes: r.numbered("ssh.node.", r.requiredWord), Options: r.arguments("ssh.option."), Sudo: r.flag("ssh.sudo", true),
		Home: r.remotePath("ssh.kafka.home", r.required("ssh.kafka.home")), UpgradeHome: r.remotePath("ssh.upgrade.home", ""),
		JavaHome: r.remotePath("ssh.java.home", ""), NodeUser: r.word("ssh.controller.user", "kafka"), NodeDir: r.remotePath("ssh.controller.dir", "/var/lib/kraft"),
	}
	for id, value := range r.brokers(SSH, func(key string) string {
		return r.matching(key, r.required(key), hostAndUnit, "a destination and a unit, such as b1.example.com kafka.service")
	}) {
		if words := strings.Fields(value); len(words) == 2 {
			s.Brokers[id] = Unit{words[0], words[1]}
		}
	}
	return s
}

// Brokers lists those that the driver's keys name.
func (f *File) Brokers() []int32 {
	return slices.Sorted(slices.Values(slices.Concat(
		slices.Collect(maps.Keys(f.SSH.Brokers)), slices.Collect(maps.Keys(f.Compose.Brokers)), slices.Collect(maps.Keys(f.Kubernetes.Brokers)))))
}
