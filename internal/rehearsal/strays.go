package rehearsal

import (
	"os"
	"path/filepath"
	"regexp"
)

// Kafka renames a log that its metadata lacks to TOPIC-PARTITION.RANDOM-stray.
var strayName = regexp.MustCompile(`^(.+)-\d+\.[0-9a-f]+-stray$`)

// Strays lists the log directories that brokers have set aside. Replication refills such a replica, so nothing else
// shows the loss. It only counts the traffic's deleted topics: that is how Kafka treats a deletion that a broker missed.
func (l *Lab) Strays() (strays []string, ofDeleted int, err error) {
	for _, b := range l.Brokers {
		for _, dir := range b.LogDirs {
			entries, err := os.ReadDir(dir)
			if err != nil {
				return nil, 0, err
			}
			for _, e := range entries {
				switch m := strayName.FindStringSubmatch(e.Name()); {
				case m == nil:
				case l.Traffic != nil && l.Traffic.Deleted(m[1]):
					ofDeleted++
				default:
					strays = append(strays, filepath.Join(dir, e.Name()))
				}
			}
		}
	}
	return strays, ofDeleted, nil
}
