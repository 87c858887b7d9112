package testenv

import (
	"context"
	"embed"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"syscall"
	"time"

	"kraftbridge/testenv/each"
	"kraftbridge/testenv/internal/jars"
)

//go:generate go run ./internal/relock 2.5.1 2.8.2 3.4.1 3.6.2 3.7.2 3.9.2 4.0.2 4.1.2 4.2.2 4.3.2 4.4.0

//go:embed locks/*.sha256
var locks embed.FS

const progressInterval = 5 * time.Second

// Release is one version of Kafka on this machine. Up to 3.9 it includes ZooKeeper.
type Release struct {
	Version string // such as "3.9.2"

	libs    string // the directory of its jars
	archive string // of its classes, which may not exist yet; empty for a distribution
}

// AtLeast reports whether the release is major.minor or later.
func (r *Release) AtLeast(major, minor int) bool {
	var have [2]int
	_, _ = fmt.Sscanf(r.Version, "%d.%d", &have[0], &have[1]) // both constructors give this form
	return slices.Compare(have[:], []int{major, minor}) >= 0
}

// Libs is the directory of the release's jars.
func (r *Release) Libs() string { return r.libs }

// Versions lists the releases that [Resolve] knows.
func Versions() []string {
	entries, _ := locks.ReadDir("locks") // embedded
	return each.Map(entries, func(e fs.DirEntry) string { return strings.TrimSuffix(e.Name(), ".sha256") })
}

// Resolve returns one of [Versions] from the user's cache, after checking every jar against its locked SHA-256 sum.
// On first use Maven fetches it, with lines of progress. Any number of processes may call Resolve at once.
func Resolve(ctx context.Context, version string, progress io.Writer) (*Release, error) {
	if !slices.Contains(Versions(), version) {
		return nil, fmt.Errorf("no locked jars for Kafka %q: choose one of %s, or use an unpacked distribution",
			version, strings.Join(Versions(), ", "))
	}
	java, err := findJava()
	if err != nil {
		return nil, err
	}
	cache, err := cacheDir("kafka")
	if err != nil {
		return nil, err
	}
	r := &Release{Version: version, libs: filepath.Join(cache, version)}
	if !exists(r.libs) {
		if err := r.fetch(ctx, progress); err != nil {
			return nil, err
		}
	}
	if err := checkJars(version, r.libs); err != nil {
		return nil, fmt.Errorf("%w: remove %s to fetch it again", err, r.libs)
	}
	r.archiveClasses(ctx, java)
	return r, nil
}

var coreJar = regexp.MustCompile(`^kafka_2\.\d+-(\d+\.\d+\.\d+)(-SNAPSHOT)?\.jar$`)

// Distribution returns the release that is unpacked in dir, the directory that holds bin and libs. It needs no Maven.
func Distribution(dir string) (*Release, error) {
	if _, err := findJava(); err != nil {
		return nil, err
	}
	libs, err := filepath.Abs(filepath.Join(dir, "libs"))
	if err != nil {
		return nil, err
	}
	entries, err := os.ReadDir(libs)
	if err != nil && !errors.Is(err, os.ErrNotExist) {
		return nil, fmt.Errorf("read the Kafka distribution: %w", err)
	}
	for _, e := range entries {
		if m := coreJar.FindStringSubmatch(e.Name()); m != nil {
			return &Release{Version: m[1], libs: libs}, nil
		}
	}
	return nil, fmt.Errorf("%s has no libs/kafka_2.13-VERSION.jar: name the directory that Kafka's binary archive unpacks to", dir)
}

// fetch fills the cache. The directory appears by a rename, complete and checked.
func (r *Release) fetch(ctx context.Context, progress io.Writer) error {
	defer showProgress(progress, fmt.Sprintf("fetching Kafka %s with Maven into %s", r.Version, r.libs))()
	// One lock for all versions: Maven's local repository is not safe for concurrent writers.
	lock, err := os.OpenFile(filepath.Join(filepath.Dir(r.libs), "lock"), os.O_CREATE|os.O_RDWR, 0o600)
	if err != nil {
		return err
	}
	defer lock.Close()
	if err := awaitLock(ctx, lock); err != nil {
		return err
	}
	if exists(r.libs) {
		return nil
	}
	partial := r.libs + ".partial"
	if err := os.RemoveAll(partial); err != nil {
		return err
	}
	defer os.RemoveAll(partial)
	if err := jars.Fetch(ctx, r.Version, partial); err != nil {
		return err
	}
	if err := checkJars(r.Version, partial); err != nil {
		return fmt.Errorf("%w: check your Maven mirror, and remove the jar from Maven's local repository", err)
	}
	return os.Rename(partial, r.libs)
}

// checkJars requires exactly the locked jars, since all that lies in dir goes on the class path.
func checkJars(version, dir string) error {
	lock, err := locks.ReadFile("locks/" + version + ".sha256")
	if err != nil {
		return err
	}
	have, err := jars.Sums(dir)
	if err != nil {
		return err
	}
	return compareSums(string(lock), have)
}

func compareSums(lock string, have map[string]string) error {
	unlocked := maps.Clone(have)
	for line := range strings.Lines(lock) {
		want, name, _ := strings.Cut(strings.TrimSpace(line), "  ")
		switch got, ok := have[name]; {
		case !ok:
			return fmt.Errorf("%s is missing", name)
		case got != want:
			return fmt.Errorf("%s has SHA-256 %s, but the lock file says %s", name, got, want)
		}
		delete(unlocked, name)
	}
	if len(unlocked) > 0 {
		return fmt.Errorf("%s is not in the lock file", slices.Min(slices.Collect(maps.Keys(unlocked))))
	}
	return nil
}

// showProgress prints what, and then the time taken at intervals, until stop is called.
func showProgress(w io.Writer, what string) (stop func()) {
	fmt.Fprintf(w, "%s (first use only)\n", what)
	quit, done := make(chan struct{}), make(chan struct{})
	go func() {
		defer close(done)
		start, tick := time.Now(), time.Tick(progressInterval)
		for {
			select {
			case <-tick:
				fmt.Fprintf(w, "  still fetching, %s\n", time.Since(start).Round(time.Second))
			case <-quit:
				return
			}
		}
	}()
	return func() { close(quit); <-done }
}

// awaitLock locks a file until it is closed.
func awaitLock(ctx context.Context, f *os.File) error {
	return Await(ctx, "the lock on "+f.Name(), func() error {
		err := syscall.Flock(int(f.Fd()), syscall.LOCK_EX|syscall.LOCK_NB)
		if err != nil && !errors.Is(err, syscall.EWOULDBLOCK) {
			return Permanent(err)
		}
		return err
	})
}

func cacheDir(name string) (string, error) {
	base, err := os.UserCacheDir()
	if err != nil {
		return "", fmt.Errorf("find the cache directory: %w", err)
	}
	dir := filepath.Join(base, "kraftbridge", name)
	return dir, os.MkdirAll(dir, 0o755)
}

func exists(path string) bool {
	_, err := os.Stat(path)
	return err == nil
}
