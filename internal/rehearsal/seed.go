package rehearsal

import (
	"context"
	"crypto/rand"
	"errors"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/sasl/scram"

	"kraftbridge/internal/kafka/effective"
	"kraftbridge/testenv/each"
	"kraftbridge/testenv/secure"
)

const (
	// One user has the credential and the quota, since ZooKeeper keeps both in one znode.
	seedUser = "alice"

	// A prefixed ACL allows both topics and a literal one denies the second, so the loss of either ACL shows.
	seedPrefix  = "seed-"
	openTopic   = seedPrefix + "open"
	secretTopic = seedPrefix + "secret"

	quotaKey  = "producer_byte_rate"
	quotaRate = 1024

	scramIterations = 4096
)

// Seeds is what [Lab.Seed] made, and what it takes to use it.
type Seeds struct {
	lab      *Lab
	password string
	token    kadm.DelegationToken
	keystore secure.Stores
	settings map[int]*effective.Settings // by broker, from the first time that the guarantees held
}

// Seed makes a SCRAM credential, ACLs, a quota, a delegation token, dynamic settings with a password among them, and
// old records, and waits until all are in force.
func (l *Lab) Seed(ctx context.Context) (*Seeds, error) {
	store, err := newKeystore(l.path("dynamic-keystore"))
	if err != nil {
		return nil, err
	}
	s := &Seeds{lab: l, password: rand.Text(), keystore: store, settings: map[int]*effective.Settings{}}
	access := l.asAdmin(func(admin *kadm.Client) error {
		return errors.Join(s.makeUser(ctx, admin), s.makeACLs(ctx, admin), s.setKeystore(ctx, admin, kadm.SetConfig))
	})
	token := l.awaiting("a delegation token", func() (err error) {
		s.token, err = createToken(ctx, l.Brokers[0], s.login())
		return err
	})
	inForce := over(s.Guarantees(), func(g Guarantee) error { return l.Await(ctx, g.Name, func() error { return g.Holds(ctx) }) })
	return s, inOrder(ctx, access, with(l.CreateTopic, openTopic), with(l.CreateTopic, secretTopic), s.makeAged, token, inForce)
}

func (s *Seeds) makeUser(ctx context.Context, admin *kadm.Client) error {
	if s.lab.usersNeedZooKeeper() {
		return s.makeUserInZooKeeper(ctx)
	}
	return errors.Join(createCredential(ctx, admin, s.login()), setQuota(ctx, admin, kadm.AlterClientQuotaOp{Key: quotaKey, Value: quotaRate}))
}

func createCredential(ctx context.Context, admin *kadm.Client, login scram.Auth) error {
	results, err := admin.AlterUserSCRAMs(ctx, nil, []kadm.UpsertSCRAM{
		{User: login.User, Mechanism: kadm.ScramSha256, Iterations: scramIterations, Password: login.Pass},
	})
	return doing("create a SCRAM credential", err, results.Error())
}

func allowACL() *kadm.ACLBuilder {
	return kadm.NewACLs().Allow("User:" + seedUser).AllowHosts("*").Operations(kadm.OpAll).
		Topics(seedPrefix).ResourcePatternType(kadm.ACLPatternPrefixed)
}

func denyACL() *kadm.ACLBuilder {
	return kadm.NewACLs().Deny("User:" + seedUser).DenyHosts("*").Operations(kadm.OpAll).
		Topics(secretTopic).ResourcePatternType(kadm.ACLPatternLiteral)
}

func (s *Seeds) makeACLs(ctx context.Context, admin *kadm.Client) error {
	return createACLs(ctx, admin, allowACL(), denyACL())
}

func createACLs(ctx context.Context, admin *kadm.Client, acls ...*kadm.ACLBuilder) error {
	return each.Try(acls, func(acl *kadm.ACLBuilder) error {
		results, err := admin.CreateACLs(ctx, acl)
		return doing("create ACLs", err, each.Try(results, func(r kadm.CreateACLsResult) error { return r.Err }))
	})
}

func setQuota(ctx context.Context, admin *kadm.Client, op kadm.AlterClientQuotaOp) error {
	results, err := admin.AlterClientQuotas(ctx, []kadm.AlterClientQuotaEntry{
		{Entity: kadm.ClientQuotaEntity{{Type: "user", Name: new(seedUser)}}, Ops: []kadm.AlterClientQuotaOp{op}},
	})
	return doing("set a quota", err, each.Try(results, func(r kadm.AlteredClientQuota) error { return r.Err }))
}

// setKeystore overrides the keystore in each broker's file. Only the dynamic config holds the new one's password.
func (s *Seeds) setKeystore(ctx context.Context, admin *kadm.Client, op kadm.IncrementalOp) error {
	return doing("set a dynamic keystore", each.Try(s.lab.Brokers, func(b *Broker) error {
		return altered(admin.AlterBrokerConfigs(ctx, []kadm.AlterConfig{
			{Op: op, Name: keystoreLocationKey, Value: &s.keystore.KeyStore},
			{Op: op, Name: keystorePasswordKey, Value: &s.keystore.Password},
		}, int32(b.ID)))
	}))
}

func createToken(ctx context.Context, b *Broker, owner scram.Auth) (kadm.DelegationToken, error) {
	cl, err := saslClient(b, owner)
	if err != nil {
		return kadm.DelegationToken{}, err
	}
	defer cl.Close()
	return kadm.NewClient(cl).CreateDelegationToken(ctx, kadm.CreateDelegationToken{})
}

func (s *Seeds) login() scram.Auth { return scram.Auth{User: seedUser, Pass: s.password} }
