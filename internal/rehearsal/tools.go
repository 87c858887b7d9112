package rehearsal

import (
	"context"
	"fmt"
	"regexp"
	"strings"

	"kraftbridge/testenv"
)

// Tool runs one of Kafka's tools, of the target release, with the options that reach the brokers put first.
func (l *Lab) Tool(ctx context.Context, name string, args ...string) (string, error) {
	return l.Env.Tool(ctx, l.opts.To, name, append(l.BrokerFlags(), args...)...)
}

var finalizedVersion = regexp.MustCompile(`metadata\.version\s.*FinalizedVersionLevel: (\S+)`)

// UpgradeFeatures raises the cluster to the target release with Kafka's features tool, and returns the
// metadata.version that a broker then reports.
func (l *Lab) UpgradeFeatures(ctx context.Context) (level string, err error) {
	target, flag := minorVersion(l.opts.To), "--release-version"
	if !l.opts.To.AtLeast(4, 0) {
		flag = "--metadata"
	}
	// After an election Kafka refuses until each voter has told the new leader what it supports.
	upgrade := l.awaiting("every stock controller to report to its leader", func() error {
		_, err := l.Tool(ctx, "features", "upgrade", flag, target)
		if err != nil && !strings.Contains(err.Error(), "all of the voters") {
			return testenv.Permanent(err)
		}
		return err
	})
	reported := l.awaiting("metadata.version "+target, func() error {
		out, err := l.Tool(ctx, "features", "describe")
		if err != nil {
			return err
		}
		m := finalizedVersion.FindStringSubmatch(out)
		if m == nil || !strings.HasPrefix(m[1], target+"-") {
			return fmt.Errorf("kafka-features describes:\n%s", out)
		}
		level = m[1]
		return nil
	})
	err = inOrder(ctx, upgrade, reported)
	return level, err
}

// minorVersion is "4.2" for 4.2.2.
func minorVersion(r *testenv.Release) string { return r.Version[:strings.LastIndex(r.Version, ".")] }
