package clusterfile

import (
	"cmp"
	"maps"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"kraftbridge/internal/kafka/config"
	"kraftbridge/internal/kafka/props"
)

const maxDuration = 366 * 24 * time.Hour

// reader collects the mistakes in the values that it is asked for.
type reader struct {
	*props.Props
	dir  string
	errs []error
}

func (r *reader) fail(key, format string, args ...any) {
	r.errs = append(r.errs, r.Errorf(key, format, args...))
}

func (r *reader) required(key string) string {
	value := r.String(key, "")
	if row, _ := Find(key); value == "" {
		r.fail(key, "not set: want %s", row.Meaning)
	}
	return value
}

// oneOf falls back on the first choice.
func (r *reader) oneOf(key string, choices ...string) string {
	value := cmp.Or(r.String(key, ""), choices[0])
	if i := slices.IndexFunc(choices, func(choice string) bool { return strings.EqualFold(choice, value) }); i >= 0 {
		return choices[i]
	}
	r.fail(key, "%s is not valid: want one of %s", r.Quote(key), strings.TrimPrefix(strings.Join(choices, ", "), ", "))
	return choices[0]
}

// matching lets an empty value pass.
func (r *reader) matching(key, fallback string, pattern *regexp.Regexp, want string) string {
	value := cmp.Or(r.String(key, ""), fallback)
	if value != "" && !pattern.MatchString(value) {
		r.fail(key, "%s is not valid: want %s", r.Quote(key), want)
	}
	return value
}

func (r *reader) flag(key string, fallback bool) bool {
	value, err := r.Bool(key, fallback)
	r.errs = append(r.errs, err)
	return value
}

func (r *reader) path(key string) string { return r.absolute(r.String(key, "")) }

func (r *reader) paths(key string) (paths []string) {
	for _, path := range r.List(key) {
		paths = append(paths, r.absolute(path))
	}
	return paths
}

func (r *reader) absolute(path string) string {
	if path == "" || filepath.IsAbs(path) {
		return path
	}
	return filepath.Join(r.dir, path)
}

func (r *reader) duration(key string, fallback time.Duration, leastMs int64) time.Duration {
	ms, err := r.Int(key, fallback.Milliseconds(), leastMs, maxDuration.Milliseconds())
	r.errs = append(r.errs, err)
	return time.Duration(ms) * time.Millisecond
}

func (r *reader) addresses(key string) (addresses []string) {
	for _, entry := range r.List(key) {
		address, ok := config.BootstrapAddress(entry)
		if !ok {
			r.fail(key, "%.80q is not HOST:PORT", entry)
		}
		addresses = append(addresses, address)
	}
	if len(addresses) == 0 {
		r.fail(key, "not set: want HOST:PORT[,...]")
	}
	return addresses
}

// numbered reads the keys that are stem and a number, each with read.
func (r *reader) numbered(stem string, read func(key string) string) map[int32]string {
	values := map[int32]string{}
	for _, key := range r.Keys() {
		suffix, is := strings.CutPrefix(key, stem)
		if !is {
			continue
		}
		n, err := strconv.ParseUint(suffix, 10, 31)
		if _, taken := values[int32(n)]; err != nil || taken {
			r.fail(key, "want a number of its own after %q", stem)
			continue
		}
		values[int32(n)] = read(key)
	}
	return values
}

func (r *reader) arguments(stem string) (list []string) {
	values := r.numbered(stem, func(key string) string { return r.String(key, "") })
	for _, n := range slices.Sorted(maps.Keys(values)) {
		list = append(list, values[n])
	}
	return list
}
