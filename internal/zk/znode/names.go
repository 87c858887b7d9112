package znode

import (
	"errors"
	"fmt"
	"net/url"
	"strconv"
	"strings"
	"unicode/utf8"
)

// Sanitize escapes a user, client id or principal as Kafka does.
func Sanitize(name string) string {
	var escaped strings.Builder
	for _, c := range []byte(name) {
		if 'a' <= c && c <= 'z' || 'A' <= c && c <= 'Z' || '0' <= c && c <= '9' || c == '.' || c == '-' || c == '_' {
			escaped.WriteByte(c)
		} else {
			fmt.Fprintf(&escaped, "%%%02X", c)
		}
	}
	return escaped.String()
}

func desanitize(escaped string) (name string, ok bool) {
	name, err := url.QueryUnescape(escaped)
	return name, err == nil && utf8.ValidString(name)
}

// CheckName says why ZooKeeper would refuse name as one step of a path.
func CheckName(name string) error {
	if name == "" || name == "." || name == ".." {
		return fmt.Errorf("a znode cannot be named %q", name)
	}
	if !utf8.ValidString(name) {
		return errors.New("a znode's name must be UTF-8")
	}
	for _, r := range name {
		if r == '/' || r < 0x20 || 0x7f <= r && r <= 0x9f || 0xd800 <= r && r <= 0xf8ff || r >= 0xfff0 {
			return fmt.Errorf("a znode's name cannot contain %q", r)
		}
	}
	return nil
}

// ParseID reads a broker id or partition index in the only spelling that Kafka gives it.
func ParseID(name string) (int32, bool) {
	id, err := strconv.ParseUint(name, 10, 31)
	return int32(id), err == nil && (name[0] != '0' || len(name) == 1)
}
