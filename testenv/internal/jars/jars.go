// Package jars fetches a Kafka release with Maven and takes the sums that the lock file records.
package jars

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
)

// The plugin is pinned, so that the same jars resolve under every Maven.
const copyGoal = "org.apache.maven.plugins:maven-dependency-plugin:3.8.1:copy-dependencies"

var errNoMaven = errors.New("mvn is not on the PATH, and it is needed to fetch Kafka: install Maven " +
	"(Debian, Ubuntu: apt install maven; Fedora: dnf install maven; macOS: brew install maven), " +
	"or use an unpacked Kafka distribution")

// Fetch puts the jars of a release into dir. The user's own Maven settings apply.
func Fetch(ctx context.Context, version, dir string) error {
	mvn, err := exec.LookPath("mvn")
	if err != nil {
		return errNoMaven
	}
	project, err := os.MkdirTemp("", "kraftbridge-pom-")
	if err != nil {
		return err
	}
	defer os.RemoveAll(project)
	if err := os.WriteFile(filepath.Join(project, "pom.xml"), []byte(pom(version)), 0o600); err != nil {
		return err
	}
	cmd := exec.CommandContext(ctx, mvn, "--batch-mode", "--quiet", copyGoal,
		"-DincludeScope=runtime", "-DoutputDirectory="+dir)
	cmd.Dir = project
	if out, err := cmd.CombinedOutput(); err != nil {
		return fmt.Errorf("fetch Kafka %s with Maven (check the network and the mirrors in ~/.m2/settings.xml): %w\n%s",
			version, err, out)
	}
	return nil
}

func pom(version string) string {
	var b strings.Builder
	add := func(group, artifact, version string) {
		fmt.Fprintf(&b, "<dependency><groupId>%s</groupId><artifactId>%s</artifactId><version>%s</version></dependency>\n",
			group, artifact, version)
	}
	b.WriteString("<project><modelVersion>4.0.0</modelVersion><groupId>kraftbridge</groupId>" +
		"<artifactId>kafka</artifactId><version>1</version><packaging>pom</packaging><dependencies>\n")
	add("org.apache.kafka", "kafka_2.13", version)
	add("org.apache.kafka", "kafka-tools", version)
	// Kafka's artifacts bring no logger, except in 2.x by way of ZooKeeper.
	switch major, _, _ := strings.Cut(version, "."); major {
	case "2":
	case "3":
		add("org.slf4j", "slf4j-reload4j", "1.7.36")
	default:
		add("org.apache.logging.log4j", "log4j-slf4j-impl", "2.25.3")
		add("org.apache.logging.log4j", "log4j-core", "2.25.3")
	}
	b.WriteString("</dependencies></project>\n")
	return b.String()
}

// Sums maps the name of each jar in dir to its SHA-256 in hex.
func Sums(dir string) (map[string]string, error) {
	entries, err := os.ReadDir(dir)
	if err != nil {
		return nil, err
	}
	sums := map[string]string{}
	for _, e := range entries {
		if filepath.Ext(e.Name()) != ".jar" {
			continue
		}
		jar, err := os.ReadFile(filepath.Join(dir, e.Name()))
		if err != nil {
			return nil, err
		}
		sums[e.Name()] = fmt.Sprintf("%x", sha256.Sum256(jar))
	}
	return sums, nil
}
