package metadata

import (
	"fmt"
	"strings"
)

// FeatureMetadataVersion names the feature whose level is a [Level].
const FeatureMetadataVersion = "metadata.version"

// Level is a value of metadata.version. It decides which records a log may hold.
type Level int16

// The levels at which something that matters to a migration is switched on.
const (
	LevelMigration    Level = 8  // 3.4-IV0
	LevelSCRAM        Level = 11 // 3.5-IV2
	LevelTokens       Level = 14 // 3.6-IV2
	LevelDirectories  Level = 17 // 3.7-IV2
	LevelLastWithZK   Level = 21 // 3.9-IV0, the highest that a ZooKeeper-mode broker offers
	LevelELR          Level = 23 // 4.0-IV1
	LevelCordonedDirs Level = 30 // 4.3-IV0
)

// levelNames[n] names level n+1.
var levelNames = []string{
	"3.0-IV1", "3.1-IV0", "3.2-IV0", "3.3-IV0", "3.3-IV1", "3.3-IV2", "3.3-IV3", "3.4-IV0",
	"3.5-IV0", "3.5-IV1", "3.5-IV2", "3.6-IV0", "3.6-IV1", "3.6-IV2",
	"3.7-IV0", "3.7-IV1", "3.7-IV2", "3.7-IV3", "3.7-IV4", "3.8-IV0", "3.9-IV0",
	"4.0-IV0", "4.0-IV1", "4.0-IV2", "4.0-IV3", "4.1-IV0", "4.1-IV1", "4.2-IV0", "4.2-IV1",
	"4.3-IV0", "4.4-IV0", "4.4-IV1", "4.4-IV2",
}

// ParseLevel reads a version as Kafka reads inter.broker.protocol.version:
// "3.7-IV2" names one level, and "3.7" or "3.7.2" the highest of that release.
func ParseLevel(text string) (Level, error) {
	name := strings.ToUpper(strings.TrimSpace(text))
	if parts := strings.Split(name, "."); len(parts) > 2 {
		name = parts[0] + "." + parts[1]
	}
	for i := len(levelNames) - 1; i >= 0; i-- {
		if levelNames[i] == name || strings.HasPrefix(levelNames[i], name+"-") {
			return Level(i + 1), nil
		}
	}
	return 0, fmt.Errorf("%.40q is not a metadata version: want a release from 3.0 on, such as 3.9 or 3.7-IV4", text)
}

func (l Level) String() string {
	if l < 1 || int(l) > len(levelNames) {
		return fmt.Sprintf("level %d", int16(l))
	}
	return levelNames[l-1]
}
