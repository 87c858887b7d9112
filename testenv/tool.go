package testenv

import (
	"archive/zip"
	"context"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
)

// toolClasses gives each tool's main class without its package, which changed between releases.
var toolClasses = map[string]string{
	"acls":                "AclCommand",
	"cluster":             "ClusterTool",
	"configs":             "ConfigCommand",
	"delegation-tokens":   "DelegationTokenCommand",
	"dump-log":            "DumpLogSegments",
	"features":            "FeatureCommand",
	"leader-election":     "LeaderElectionCommand",
	"log-dirs":            "LogDirsCommand",
	"metadata-quorum":     "MetadataQuorumCommand",
	"reassign-partitions": "ReassignPartitionsCommand",
	"storage":             "StorageTool",
	"topics":              "TopicCommand",
}

var toolPackages = []string{"org.apache.kafka.tools", "org.apache.kafka.tools.reassign", "kafka.admin", "kafka.tools"}

// Tool runs the release's kafka-NAME.sh as [Env.Run] does. NAME is acls, cluster, configs, delegation-tokens, dump-log,
// features, leader-election, log-dirs, metadata-quorum, reassign-partitions, storage or topics.
func (e *Env) Tool(ctx context.Context, r *Release, name string, args ...string) (string, error) {
	class, err := r.toolClass(name)
	if err != nil {
		return "", err
	}
	return e.Run(ctx, "kafka-"+name, e.java(r, toolLogging, nil, class, args...)...)
}

func (r *Release) toolClass(name string) (string, error) {
	simple, ok := toolClasses[name]
	if !ok {
		return "", fmt.Errorf("unknown tool %q: choose one of %s", name, strings.Join(slices.Sorted(maps.Keys(toolClasses)), ", "))
	}
	entries, err := os.ReadDir(r.libs)
	if err != nil {
		return "", err
	}
	for _, e := range entries {
		if !coreJar.MatchString(e.Name()) && !strings.HasPrefix(e.Name(), "kafka-tools-"+r.Version) {
			continue
		}
		if class, err := findClass(filepath.Join(r.libs, e.Name()), simple); class != "" || err != nil {
			return class, err
		}
	}
	return "", fmt.Errorf("there is no kafka-%s tool in Kafka %s", name, r.Version)
}

func findClass(jar, simple string) (string, error) {
	z, err := zip.OpenReader(jar)
	if err != nil {
		return "", fmt.Errorf("read %s: %w", jar, err)
	}
	defer z.Close()
	for _, pkg := range toolPackages {
		file := strings.ReplaceAll(pkg, ".", "/") + "/" + simple + ".class"
		if slices.ContainsFunc(z.File, func(f *zip.File) bool { return f.Name == file }) {
			return pkg + "." + simple, nil
		}
	}
	return "", nil
}
