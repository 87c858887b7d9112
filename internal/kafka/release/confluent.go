package release

import (
	"fmt"
	"regexp"
	"strconv"
	"strings"
)

// namePattern has the prefix, the major and minor numbers, and the edition. Confluent's builds may have a number of their own.
var namePattern = regexp.MustCompile(`(?i)^(cp[- ]?|confluent[- ]?)?v?(\d{1,2})\.(\d{1,2})(?:\.\d+|\.x){0,2}(?:(?:-\d+)?-(ccs|ce))?$`)

// ParseName reads a release as people name it: by Kafka's number, or by Confluent Platform's, as in 7.9, cp-7.9 or
// 7.9.2-ccs. A bare number is Kafka's if Kafka has that major release. A protocol version is never Confluent's: use [Parse].
func ParseName(text string) (Release, error) {
	parts := namePattern.FindStringSubmatch(strings.TrimSpace(text))
	if parts == nil {
		return Parse(text)
	}
	major, _ := strconv.Atoi(parts[2])
	minor, _ := strconv.Atoi(parts[3])
	switch {
	case parts[1]+parts[4] == "" && major <= int(Latest/100):
		return Release(100*major + minor), nil
	case major == 5 && minor <= 5:
		return Kafka20 + Release(minor), nil
	case major == 6 && minor <= 2:
		return Kafka20 + Release(6+minor), nil
	case major == 7 && minor <= 9, major == 8:
		return Release(100*(major-4) + minor), nil
	}
	return 0, fmt.Errorf("%.40q is neither a Kafka release nor one of Confluent Platform from 5.0 on: want one such as 3.9 or cp-7.9", text)
}

var jarPattern = regexp.MustCompile(`(?:^|/)kafka(?:_2\.\d+|-clients)-(\d+\.\d+\.[^/]+?)(-cp\d+)?\.jar$`)

// OfJar tells the release from the name of the broker's or the clients' jar, and whether it is of Confluent's commercial broker.
func OfJar(name string) (r Release, commercial, ok bool) {
	parts := jarPattern.FindStringSubmatch(name) // up to 5.2 Confluent used Kafka's number, with -cp1
	if parts == nil {
		return 0, false, false
	}
	r, err := ParseName(parts[1])
	return r, err == nil && strings.HasSuffix(parts[1], "-ce"), err == nil
}
