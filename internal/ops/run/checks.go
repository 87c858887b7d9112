package run

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"kraftbridge/internal/base/problem"
	"kraftbridge/internal/base/text"
	nodeconfig "kraftbridge/internal/bridge/config"
	"kraftbridge/internal/kafka/config"
	"kraftbridge/internal/kafka/release"
	"kraftbridge/internal/ops/clusterfile"
	"kraftbridge/internal/ops/compare"
	"kraftbridge/internal/ops/driver"
	"kraftbridge/internal/ops/plan"
	"kraftbridge/internal/ops/plan/survey"
	"kraftbridge/internal/ops/roll"
	"kraftbridge/internal/ops/route"
	zkclient "kraftbridge/internal/zk/client"
	"kraftbridge/zkreader"
)

// absentBroker is the code of plan's finding on a broker that holds replicas and is not running.
const absentBroker = "absent-broker"

// plan refuses on a blocker, and learns what the brokers run.
func (r *run) plan(ctx context.Context) error {
	var facts *plan.Facts
	sources := survey.Sources{
		ZooKeeper: r.file.ZooKeeper, Servers: r.file.Servers, ControllerFile: r.file.ControllerConfig, Security: r.keys, Terms: clusterfile.Terms, Log: r.log,
		BrokerFiles: r.file.BrokerConfigs, Apache: r.file.Apache,
	}
	// Once the nodes run, an earlier run has passed this.
	if r.facts.Driven && !r.facts.Led {
		if err := r.withDriver(ctx, route.Plan, func(d *driver.Driver) (err error) {
			sources.Site, err = d.Survey(ctx, sources)
			return err
		}); err != nil {
			return err
		}
	}
	// A broker that an interrupted roll has just restarted is registered before it answers.
	err := r.await(ctx, func() (_ string, err error) {
		if facts, err = survey.Gather(ctx, sources, r.file.To); err != nil {
			return "", err
		}
		return strings.Join(facts.Silent, "; "), r.sameCluster(facts.View.ClusterID)
	})
	if err != nil {
		return err
	}
	r.facts.Versions = nil
	for _, broker := range facts.Brokers {
		if !broker.Running {
			continue
		}
		protocol, _ := release.Parse(broker.String(config.ProtocolVersion, ""))
		r.facts.Versions = append(r.facts.Versions, route.Version{Binaries: broker.Release, Protocol: protocol})
	}
	plan := plan.Assess(facts, r.waivers)
	for _, unchecked := range plan.Unchecked {
		if err := r.record(Entry{Step: route.Plan, Text: "not checked: " + unchecked}); err != nil {
			return err
		}
	}
	summary := fmt.Sprintf("no blocker in %s; %s, which `migrator plan` shows, and %d waived",
		plan.From, text.Counted(plan.Count(problem.Warning), "warning"), len(plan.Waived))
	return r.judge(Entry{Step: route.Plan, Levels: protocolLevels(r.facts.Versions)}, "blockers", summary, blockersOf(plan.Findings, roll.InHand(r.file.StateDir, r.clusterID)+len(r.options.Stopped)))
}

// admit refuses a target that can lose records, in a run that will restart a broker and has no plan to say so.
func (r *run) admit(ctx context.Context) error {
	left := r.goal.Left(r.facts)
	rolls := slices.ContainsFunc(left, func(step route.Step) bool { return step.Entry().Kind == route.Roll && r.goal.Includes(step) })
	if r.admitted = r.admitted || slices.Contains(left, route.Plan); r.admitted || !rolls || r.goal.Back {
		return nil
	}
	r.admitted = true
	facts, err := survey.Gather(ctx, survey.Sources{ZooKeeper: r.file.ZooKeeper, Servers: r.file.Servers, Security: r.keys, Terms: clusterfile.Terms, Log: r.log}, r.file.To)
	if err != nil {
		return err
	}
	blockers, _ := errors.AsType[plan.Blockers](plan.Enforce(plan.Defects(r.file.To, facts.View.Image, facts.Brokers...), r.waivers))
	summary := fmt.Sprintf("Kafka %s has no known fault that can lose this cluster's records, or it is waived", r.file.To)
	return r.judge(Entry{Step: route.Plan}, "target", summary, blockersOf(blockers, 0))
}

// blockersOf lets as many stopped brokers pass as a roll has in hand, since the roll starts those first.
func blockersOf(findings []problem.Problem, inHand int) (blockers []problem.Problem) {
	others := slices.DeleteFunc(slices.Clone(findings), func(f problem.Problem) bool { return f.Code == absentBroker })
	if len(findings)-len(others) <= inHand {
		findings = others
	}
	for _, f := range findings {
		if f.Severity == problem.Blocker {
			blockers = append(blockers, problem.Problem{Subject: f.Code + " " + f.Path, Message: f.Message, Remedy: f.Remedy})
		}
	}
	return blockers
}

// topicIDs waits for the ids that ZooKeeper's controller assigns once the protocol version is 2.8 or later.
func (r *run) topicIDs(ctx context.Context) error {
	return r.zooKeeper.With(ctx, func(conn *zkclient.Conn) error {
		return r.awaitCheck(ctx, route.TopicIDs, "topic-ids", "every topic has an id", func() (problems []problem.Problem, _ error) {
			view, err := zkreader.Read(ctx, conn, zkreader.Options{})
			if err != nil {
				return nil, err
			}
			for _, f := range view.Findings {
				if f.Code == zkreader.CodeMissingTopicID {
					problems = append(problems, problem.Problem{Subject: f.Path, Message: "has no topic id", Remedy: f.Remedy})
				}
			}
			return problems, nil
		})
	})
}

// verify is "migrator verify" on ZooKeeper and the log.
func (r *run) verify(ctx context.Context, step route.Step) error {
	left, leftErr := compare.Parse("zk://" + r.file.ZooKeeper)
	right, rightErr := compare.Parse("controller://" + strings.Join(r.quorum.Addresses, ","))
	if err := errors.Join(leftErr, rightErr); err != nil {
		return err
	}
	access := compare.Access{Props: r.quorumKeys, Secrets: nodeconfig.EncoderSecrets(r.quorumKeys), Log: r.log}
	comparison, err := compare.Open(ctx, left, right, access, compare.DefaultSettle)
	if err != nil {
		return err
	}
	defer comparison.Close()
	diff, err := comparison.Once(ctx)
	if err != nil {
		return err
	}
	var problems []problem.Problem
	for _, difference := range diff.Differences {
		problems = append(problems, problem.Problem{Subject: string(difference.Kind), Message: difference.String()})
	}
	for _, blocker := range diff.Blockers {
		problems = append(problems, problem.Problem{Subject: blocker.Path, Message: blocker.Message, Remedy: blocker.Remedy})
	}
	summary := fmt.Sprintf("ZooKeeper and the log agree on %s", text.Counted(diff.Left.Partitions, "partition"))
	return r.judge(Entry{Step: step, Diff: diff}, "differences", summary, problems)
}
