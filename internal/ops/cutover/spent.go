package cutover

import (
	"fmt"
	"os"
	"path/filepath"
)

// Spent lists what a cutover has left in its work directory, with the build last. It is empty if dir holds no build.
// Until the build has passed its final check a recovery needs it, which unfinished then says.
func Spent(dir string) (paths []string, unfinished, err error) {
	j := &Job{Dir: dir}
	b, err := load[Build](j.path(buildFile))
	if b == nil {
		return nil, nil, err
	}
	verified := j.verifiedPath(b)
	if !exists(verified) {
		unfinished = fmt.Errorf("the build has not passed `migrator cutover verify`; if it has, in another copy of this directory, copy %s from there", filepath.Base(verified))
	}
	entries, err := os.ReadDir(dir)
	for _, pattern := range []string{"build-*.checkpoint", ".build-*.checkpoint.*", reportFiles, recordFile, buildFile, "build-*.verified"} {
		for _, entry := range entries {
			if matched, _ := filepath.Match(pattern, entry.Name()); matched {
				paths = append(paths, j.path(entry.Name()))
			}
		}
	}
	return paths, unfinished, err
}
