package agent

import (
	"context"
	"fmt"

	"kraftbridge/internal/base/problem"
	"kraftbridge/internal/base/text"
	"kraftbridge/internal/kafka/config"
	"kraftbridge/internal/kafka/logclient"
	"kraftbridge/internal/kafka/logdirs"
	"kraftbridge/internal/kafka/props"
	"kraftbridge/internal/kafka/transport"
	"kraftbridge/internal/ops/roll"
	"kraftbridge/internal/ops/stepconfig"
	"kraftbridge/metadata"
)

// CheckDirs holds a broker's directories and file against the controllers' metadata, which it returns too.
func CheckDirs(ctx context.Context, file *props.Document, dialer *transport.Dialer, controllers []string) (report roll.DirsReport, _ *metadata.Image, err error) {
	p := file.Settings() // a secret that is out of reach here does not matter
	inventory, err := logdirs.Inspect(config.LogDirs(p))
	if err != nil {
		return report, nil, err
	}
	broker, clusterID, err := inventory.Owner(p)
	if err != nil {
		return report, nil, err
	}
	follower := logclient.Follow(dialer, controllers)
	defer follower.Close()
	follower.Expect(clusterID)
	log, _, err := follower.CatchUp(ctx)
	if err != nil {
		return report, nil, fmt.Errorf("read the metadata of cluster %s: %w", text.Line(clusterID), err)
	}
	report = roll.CheckDirs(inventory, broker, log.Image)
	for _, key := range stepconfig.Stale(file, broker, log.Image) {
		report.Problems = append(report.Problems, problem.Of(p.Where(key),
			key+" is not as the cluster's dynamic settings now have it, and the broker could drop all of those", "run `migrator config kraft` on the file again"))
	}
	return report, log.Image, nil
}
