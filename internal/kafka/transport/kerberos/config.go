// Package kerberos is SASL's GSSAPI mechanism (RFC 4752) over Kerberos 5, as
// client and as server. Like Kafka, it only authenticates: it offers no
// security layer. Session keys must be AES.
package kerberos

import (
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync"

	"github.com/jcmturner/gokrb5/v8/config"
	"github.com/jcmturner/gokrb5/v8/iana/etypeID"
)

const maxIncludeDepth = 4

var aesTypes = []int32{
	etypeID.AES256_CTS_HMAC_SHA1_96, etypeID.AES128_CTS_HMAC_SHA1_96,
	etypeID.AES256_CTS_HMAC_SHA384_192, etypeID.AES128_CTS_HMAC_SHA256_128,
}

var (
	// usedSetting picks, by section, the lines that are passed to the library,
	// which rejects valid values of settings that do not matter here.
	usedSetting = map[string]*regexp.Regexp{
		"[libdefaults]":  regexp.MustCompile(`^(default_realm|dns_lookup_kdc|udp_preference_limit|clockskew)\s*=`),
		"[realms]":       regexp.MustCompile(`^kdc\s*=|^[^#;]*\{$|^\}`),
		"[domain_realm]": regexp.MustCompile(`^[^#;].*=`),
	}
	includedName = regexp.MustCompile(`^[\w-]+$|^[^.].*\.conf$`)
)

// Config is a krb5.conf.
type Config struct {
	parsed   *config.Config
	answered sync.Map // by realm, the route on which a KDC last did
}

// LoadConfig reads a krb5.conf and the files that it includes.
func LoadConfig(path string) (_ *Config, err error) {
	defer recoverAs(&err, path+" is malformed")
	sections := map[string][]string{"[libdefaults]": {"dns_lookup_kdc = true"}}
	if err := gather(sections, path, 0); err != nil {
		return nil, err
	}
	var text strings.Builder
	for _, name := range slices.Sorted(maps.Keys(sections)) {
		fmt.Fprintf(&text, "%s\n%s\n", name, strings.Join(sections[name], "\n"))
	}
	parsed, err := config.NewFromString(text.String())
	if err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	defaults := &parsed.LibDefaults
	defaults.DefaultTktEnctypeIDs, defaults.DefaultTGSEnctypeIDs, defaults.PermittedEnctypeIDs = aesTypes, aesTypes, aesTypes
	return &Config{parsed: parsed}, nil
}

// DefaultRealm is the realm of a principal that names none.
func (c *Config) DefaultRealm() string { return c.parsed.LibDefaults.DefaultRealm }

// gather adds a file's lines to their sections.
func gather(sections map[string][]string, path string, depth int) error {
	if depth > maxIncludeDepth {
		return fmt.Errorf("%s: includes are nested more than %d deep", path, maxIncludeDepth)
	}
	data, err := os.ReadFile(path)
	if err != nil {
		return err
	}
	var section string
	for line := range strings.Lines(strings.TrimPrefix(string(data), "\ufeff")) {
		line = strings.TrimSpace(line)
		if used := usedSetting[section]; strings.HasPrefix(line, "[") {
			section = line[:strings.Index(line, "]")+1]
		} else if used != nil && used.MatchString(line) {
			sections[section] = append(sections[section], oneKDCEach(line)...)
		}
		for _, included := range includes(line) {
			if err := gather(sections, included, depth+1); err != nil {
				return err
			}
		}
	}
	return nil
}

// oneKDCEach splits a line that lists several KDCs, which Java reads and the library does not.
func oneKDCEach(line string) (lines []string) {
	key, value, _ := strings.Cut(line, "=")
	if strings.TrimSpace(key) != "kdc" {
		return []string{line}
	}
	for _, kdc := range strings.Fields(strings.ReplaceAll(value, ",", " ")) {
		if strings.ContainsAny(kdc[:1], "#;") {
			break
		}
		lines = append(lines, "kdc = "+kdc)
	}
	return lines
}

func includes(line string) (paths []string) {
	if path, ok := strings.CutPrefix(line, "include "); ok {
		return []string{strings.TrimSpace(path)}
	}
	if dir, ok := strings.CutPrefix(line, "includedir "); ok {
		dir = strings.TrimSpace(dir)
		entries, _ := os.ReadDir(dir) // Java, too, does without a missing directory
		for _, entry := range entries {
			if !entry.IsDir() && includedName.MatchString(entry.Name()) {
				paths = append(paths, filepath.Join(dir, entry.Name()))
			}
		}
	}
	return paths
}

// recoverAs turns a panic into an error: the library indexes its input without checking lengths.
func recoverAs(err *error, message string) {
	if recover() != nil {
		*err = errors.New(message)
	}
}
