package cli

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"slices"
	"strings"
	"text/tabwriter"

	"kraftbridge/internal/base/problem"
	"kraftbridge/internal/base/text"
	"kraftbridge/internal/bridge/api"
	"kraftbridge/internal/ops/clusterfile"
	"kraftbridge/internal/ops/driver"
	"kraftbridge/phases"
)

// statusOfSeveral asks one cluster after the other, since two engines may know the same names.
func statusOfSeveral(ctx context.Context, e *env) error {
	var result statusList
	for _, path := range e.clusters {
		line := statusLine{File: path}
		var err error
		if line.Status, err = statusOfFile(ctx, e, path); err != nil {
			line.Error = err.Error()
		}
		result.Clusters = append(result.Clusters, line)
	}
	troubled := func(l statusLine) bool { return l.Status == nil || len(l.Status.Alarms) > 0 }
	return verdictOf(e.print(result), slices.ContainsFunc(result.Clusters, troubled))
}

func statusOfFile(ctx context.Context, e *env, path string) (*api.Status, error) {
	file, err := clusterfile.Load(path)
	if err != nil {
		return nil, err
	}
	driver.Resolve(file)
	logins, err := file.Logins()
	if err != nil {
		return nil, err
	}
	c := connection{zookeeper: file.ZooKeeper, controllers: file.Controllers, loaded: logins.Controllers, clusterID: file.ClusterID, apache: file.Apache}
	quorum, err := c.quorum()
	if quorum.Terms = clusterfile.Terms; err != nil {
		return nil, err
	}
	read, done, err := c.statusReader(e, file, quorum)
	if err != nil {
		return nil, err
	}
	defer done()
	return read(ctx)
}

type statusList struct {
	Clusters []statusLine `json:"clusters"`
}

type statusLine struct {
	File   string      `json:"file"`
	Status *api.Status `json:"status,omitempty"`
	Error  string      `json:"error,omitempty"`
}

func (l statusList) WriteText(w io.Writer) {
	table := tabwriter.NewWriter(w, 0, 0, 2, ' ', 0)
	fmt.Fprintln(table, "FILE\tPHASE\tIN KRAFT MODE\tNEXT")
	for _, line := range l.Clusters {
		s := line.Status
		if s == nil {
			why, _, _ := strings.Cut(line.Error, "\n")
			fmt.Fprintf(table, "%s\t?\t?\t%s\n", text.Line(line.File), text.Line(strings.TrimSuffix(why, ":")))
			continue
		}
		moved := slices.DeleteFunc(slices.Clone(s.Brokers), func(b api.Broker) bool { return b.Mode != phases.KRaft })
		next := cmp.Or(s.NextCommand, "-")
		if len(s.Alarms) > 0 {
			next = "ACT: " + problem.Summary(s.Alarms)
		} else if len(s.Waiting) > 0 {
			next = "waiting: " + s.Waiting[0]
		}
		fmt.Fprintf(table, "%s\t%s\t%d of %d\t%s\n", text.Line(line.File), s.Phase, len(moved), len(s.Brokers), text.Line(next))
	}
	table.Flush()
}
