package driver

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/rs/zerolog"

	"kraftbridge/internal/bridge/api"
	"kraftbridge/internal/kafka/config"
	"kraftbridge/internal/kafka/release"
	"kraftbridge/internal/kafka/transport"
	"kraftbridge/internal/ops/apache"
	"kraftbridge/internal/ops/cluster"
	"kraftbridge/internal/ops/clusterfile"
	"kraftbridge/internal/ops/plan"
	"kraftbridge/internal/ops/plan/survey"
)

// proposeController takes Apache's where the brokers already know a quorum, or need what only Java can run.
func (p *proposal) proposeController(asked *survey.Asked, file *clusterfile.File) {
	i := slices.IndexFunc(asked.Brokers, func(b plan.BrokerSettings) bool { return b.Flagged() || b.String("process.roles", "") != "" })
	switch chosen := p.values["controller"]; {
	case i >= 0 && chosen != "bridge":
		p.joined, p.note = true, "; it joins the migration that is under way"
		p.set("controller", api.Apache)
		p.set("controller.hook", clusterfile.Ask)
		if p.set(config.QuorumVoters, asked.Brokers[i].String(config.QuorumVoters, "")) == "" {
			p.set("bootstrap.controllers", asked.Brokers[i].String(config.QuorumServers, ""))
		}
	case chosen == "" && plan.NeedsApache(asked.Brokers, file.To):
		p.note = "; the bridge cannot serve them, so Apache's own controller will"
		p.set("controller", api.Apache)
	}
	if p.values["controller"] == api.Apache && !file.Driven() {
		p.set("controller.hook", clusterfile.Ask)
	}
}

// join asks the controllers for their ids, if the brokers know only their addresses. The bridge needs no such help.
func (p *proposal) join(ctx context.Context, path string, log zerolog.Logger) error {
	if driver := p.values["driver"]; driver == clusterfile.Compose || driver == clusterfile.Kubernetes {
		return fmt.Errorf("this migration was begun without driver=%s, which cannot tell what the containers were before: join it with --driver hook", driver)
	}
	if p.values["driver"] == clusterfile.SSH {
		p.lacks("plan.controller.config", "name a copy of one controller's properties file; the brokers' next files are made from it")
	}
	file, _ := p.parse(path)
	logins, err := file.Logins()
	if err != nil {
		return err
	}
	dialer, err := transport.CommandDialer(logins.Controllers)
	if err != nil {
		return err
	}
	c := apache.Of(file, &cluster.Quorum{Dialer: dialer, Addresses: file.Controllers, ClusterID: file.ClusterID, Of: "each broker"}, logins, nil, log)
	defer c.Close()
	status, err := c.Status(ctx)
	if errors.Is(err, apache.ErrBridge) {
		return errors.New("the bridge is migrating this cluster: use the cluster file that it was begun with, or give --controller bridge")
	} else if err != nil {
		p.note += "; its controllers cannot be asked yet: " + strings.TrimSuffix(err.Error(), ".")
		return nil // the file still helps
	}
	var voters []config.Voter
	for _, v := range status.Voters {
		voters = append(voters, config.Voter{ID: v.ID, Address: v.Address})
	}
	if !slices.ContainsFunc(voters, func(v config.Voter) bool { return v.ID < 0 }) && p.values[config.QuorumVoters] == "" {
		p.set(config.QuorumVoters, config.FormatVoters(voters))
		delete(p.values, "bootstrap.controllers")
	}
	p.note += ", in phase " + string(status.Phase)
	for _, alarm := range status.Alarms {
		p.note += ". ACT: " + strings.TrimSuffix(alarm.Sentence(), ".")
	}
	return nil
}

// proposeApacheImage takes the brokers' own, if that is Kafka 3.9.
func (p *proposal) proposeApacheImage(file *clusterfile.File, image string) {
	switch key := file.Driver + ".apache.image"; {
	case !file.Apache:
	case p.oldest == release.Kafka39:
		p.set(key, image)
	default:
		p.lacks(key, fmt.Sprintf("the brokers run %s; give its Kafka 3.9 tag with --set %s=IMAGE", image, key))
	}
}
