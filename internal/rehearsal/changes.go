package rehearsal

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/sasl/scram"

	"kraftbridge/testenv/each"
)

const (
	lateUser  = "bob"
	lateTopic = "made-in-dual-write"

	grownPartitions = 2
	lateConfigKey   = "retention.ms"
	lateConfigValue = "123456789"
)

// Changes is what was made while the bridge was the controller, so its znodes are the bridge's own work.
type Changes struct {
	lab   *Lab
	login scram.Auth
	token kadm.DelegationToken
}

// Change makes a topic, a user who may describe it, that user's delegation token and a default for all brokers.
func (l *Lab) Change(ctx context.Context) (*Changes, error) {
	c := &Changes{lab: l, login: scram.Auth{User: lateUser, Pass: rand.Text()}}
	makeUser := l.asAdmin(func(admin *kadm.Client) error {
		return errors.Join(l.setOnBrokers(ctx, "log.cleaner.backoff.ms", "14000"), createCredential(ctx, admin, c.login),
			createACLs(ctx, admin, kadm.NewACLs().Allow("User:"+lateUser).AllowHosts("*").Operations(kadm.OpDescribe).
				Topics(lateTopic).ResourcePatternType(kadm.ACLPatternLiteral)))
	})
	err := inOrder(ctx, with(l.CreateTopic, lateTopic), makeUser, with(c.awaitAnswer, nil))
	if err != nil {
		return nil, err
	}
	c.token, err = createToken(ctx, l.Brokers[0], c.login)
	return c, doing("create a delegation token", err)
}

// Znodes lists what the bridge had to create for the changes.
func (c *Changes) Znodes() []string {
	return []string{
		"/brokers/topics/" + lateTopic + "/partitions/0/state", "/config/topics/" + lateTopic, "/kafka-acl/Topic/" + lateTopic,
		"/config/users/" + lateUser, "/config/brokers/<default>", "/delegation_token/tokens/" + c.token.TokenID,
	}
}

// Amend requires that the changes are in force, and then alters the topic and its ACL. After a rollback, brokers must
// write to the bridge's znodes for that.
func (c *Changes) Amend(ctx context.Context) error {
	amend := c.lab.asAdmin(func(admin *kadm.Client) error {
		grown, err := admin.UpdatePartitions(ctx, grownPartitions, lateTopic)
		return errors.Join(doing("grow topic "+lateTopic, err, grown.Error()), c.lab.setOnTopic(ctx, lateConfigKey, lateConfigValue, lateTopic),
			createACLs(ctx, admin, kadm.NewACLs().Deny("User:"+lateUser).DenyHosts("*").Operations(kadm.OpDescribe).
				Topics(lateTopic).ResourcePatternType(kadm.ACLPatternLiteral)))
	})
	return inOrder(ctx, with(c.awaitAnswer, nil), amend, c.AwaitAmended, c.lab.AwaitHealthy)
}

// AwaitAmended waits until what [Changes.Amend] did is in force.
func (c *Changes) AwaitAmended(ctx context.Context) error {
	isAmended := func(admin *kadm.Client) error {
		topics, err := admin.ListTopics(ctx, lateTopic)
		n := len(topics[lateTopic].Partitions)
		return cmp.Or(err, unless(n == grownPartitions, "%s has %d partitions, not %d", lateTopic, n, grownPartitions),
			shows(ctx, admin.DescribeTopicConfigs, lateTopic, lateConfigKey, lateConfigValue))
	}
	return inOrder(ctx, with(c.awaitAnswer, error(kerr.TopicAuthorizationFailed)),
		c.lab.awaiting("the altered topic", func() error { return c.lab.WithAdmin(isAmended) }))
}

// awaitAnswer waits until every broker takes the user's login, and answers so about the topic.
func (c *Changes) awaitAnswer(ctx context.Context, want error) error {
	return each.Do(c.lab.Brokers, func(b *Broker) error {
		return c.lab.Await(ctx, fmt.Sprintf("broker %d to apply the ACLs of user %s", b.ID, lateUser), func() error {
			answer, err := describeAs(ctx, b, c.login, lateTopic)
			if err == nil && !errors.Is(answer, want) {
				return errors.Join(fmt.Errorf("its answer about %s is not the one awaited", lateTopic), answer)
			}
			return err
		})
	})
}
