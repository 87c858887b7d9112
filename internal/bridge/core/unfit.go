package core

import (
	"cmp"
	"fmt"
	"maps"
	"slices"

	"kraftbridge/internal/base/problem"
	"kraftbridge/internal/bridge/api"
	"kraftbridge/internal/kafka/release"
	"kraftbridge/metadata"
)

// unfit holds the settings in the log that the target's brokers would refuse. The controller takes none, but
// ZooKeeper's did, and the mirror and the adoption must copy whatever is there.
type unfit map[metadata.ConfigResource][]problem.Problem

func (c *Core) judgeChangedSettings(keys metadata.Keys) {
	for key := range keys {
		switch key := key.(type) {
		case metadata.ConfigResource:
			c.judgeSettings(key)
		case metadata.TopicKey:
			c.judgeSettings(metadata.ConfigResource{Type: metadata.ConfigTopic, Name: string(key)})
		}
	}
}

func (c *Core) judgeSettings(resource metadata.ConfigResource) {
	rules, values := c.cfg.Controller, c.ledger.image.Config(resource)
	delete(c.leader.unfit, resource)
	for _, name := range slices.Sorted(maps.Keys(values)) {
		if _, dropped := release.Latest.RemovedFromTopics(name); dropped {
			continue // a broker ignores it
		}
		if err := rules.Unfit(resource.Type, name, values[name]); err != nil {
			c.leader.unfit[resource] = append(c.leader.unfit[resource], api.UnfitSetting(resource, err, rules.Target.String()))
		}
	}
}

func (u unfit) problems() (all []problem.Problem) {
	for _, problems := range u {
		all = append(all, problems...)
	}
	slices.SortStableFunc(all, func(a, b problem.Problem) int { return cmp.Compare(a.Subject, b.Subject) })
	if more := len(all) - shownDifferences; more > 0 {
		return append(all[:shownDifferences], problem.Problem{
			Subject: "cluster", Message: fmt.Sprintf("has %d more settings that the target refuses", more), Remedy: "`migrator plan` lists them all",
		})
	}
	return all
}
