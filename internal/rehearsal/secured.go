package rehearsal

import (
	"context"
	"crypto/rand"
	"encoding/base64"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/rs/zerolog"
	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/xdg-go/scram"

	"kraftbridge/internal/kafka/props"
	"kraftbridge/internal/kafka/transport"
	zkclient "kraftbridge/internal/zk/client"
	"kraftbridge/testenv"
	"kraftbridge/testenv/each"
	"kraftbridge/zktree"
)

// secure puts the set-up beneath the lab's options, and writes the files of its clients.
func (l *Lab) secure(ctx context.Context) (err error) {
	if l.setUp, err = newSetUp(ctx, l.Env, l.opts.Security); err != nil {
		return err
	}
	s, o := &l.setUp, &l.opts
	if o.Apache && o.Security != "" { // it knows no ACL before the copy
		s.controller = s.controller.With(testenv.Properties{"super.users": s.broker["super.users"] + ";User:" + operatorUser})
	}
	o.ZooKeeper.Settings = s.zooKeeper.Settings.With(o.ZooKeeper.Settings)
	o.ZooKeeper.JVMFlags = slices.Concat(s.zooKeeper.JVMFlags, o.ZooKeeper.JVMFlags)
	o.BrokerProperties, o.ControllerProperties = s.broker.With(o.BrokerProperties), s.controller.With(o.ControllerProperties)
	o.JVMFlags = slices.Concat(s.jvmFlags, o.JVMFlags)
	if o.Security != "" {
		dialer, err := transport.CommandDialer(props.FromMap("the admin's keys", s.admin))
		if err != nil {
			return err
		}
		s.clientOptions = dialer.KgoOptions()
	}
	shared := s.zooKeeperClient.With(testenv.Properties{"password.encoder.secret": l.encoderSecret})
	return errors.Join(s.operator.With(shared).Write(l.commandConfig()), s.admin.With(shared).Write(l.adminConfig()))
}

// migrator is the command line that runs the binary with those JVM options, and never with the user's own.
func (l *Lab) migrator(jvmFlags []string, args ...string) []string {
	options := each.Map(jvmFlags, func(flag string) string { return `"` + flag + `"` })
	return append([]string{"env", "KAFKA_OPTS=" + strings.Join(options, " "), l.opts.Migrator}, args...)
}

// withZooKeeper calls use with a session that has only the identity in keys.
func withZooKeeper(ctx context.Context, connect string, keys testenv.Properties, use func(*zkclient.Conn) error) error {
	keys = testenv.Properties{"bridge.jaas.file": "", "zookeeper.ssl.client.enable": "false"}.With(keys)
	conn, err := zkclient.Connect(ctx, connect, props.FromMap("the lab's keys", keys), zerolog.Nop())
	if err != nil {
		return err
	}
	defer conn.Close()
	return use(conn)
}

// storeCredentials does what "kafka-configs --zookeeper" does before the first start of brokers that use SCRAM.
func (l *Lab) storeCredentials(ctx context.Context) error {
	if len(l.setUp.credentials) == 0 {
		return nil
	}
	private := []zktree.ACL{{Scheme: "auth", Perms: permAll}}
	public := []zktree.ACL{private[0], worldReads}
	ops := []zktree.Op{
		{Kind: zktree.OpCreate, Path: chroot, ACL: public},
		{Kind: zktree.OpCreate, Path: chroot + "/config", ACL: public},
		{Kind: zktree.OpCreate, Path: chroot + "/config/users", ACL: private},
	}
	for _, user := range slices.Sorted(maps.Keys(l.setUp.credentials)) {
		data, err := credentialZnode(l.setUp.credentials[user])
		if err != nil {
			return err
		}
		ops = append(ops, zktree.Op{Kind: zktree.OpCreate, Path: chroot + "/config/users/" + user, Data: data, ACL: private})
	}
	return withZooKeeper(ctx, strings.TrimSuffix(l.Connect(), chroot), l.setUp.zooKeeperClient, func(conn *zkclient.Conn) error {
		return doing("store the SCRAM credentials", conn.Multi(ctx, ops...))
	})
}

func credentialZnode(password string) ([]byte, error) {
	client, err := scram.SHA512.NewClientUnprepped("", password, "")
	if err != nil {
		return nil, err
	}
	stored, err := client.GetStoredCredentialsWithError(scram.KeyFactors{Salt: rand.Text(), Iters: scramIterations})
	text := base64.StdEncoding.EncodeToString
	return fmt.Appendf(nil, `{"version":1,"config":{"SCRAM-SHA-512":"salt=%s,stored_key=%s,server_key=%s,iterations=%d"}}`,
		text([]byte(stored.Salt)), text(stored.StoredKey), text(stored.ServerKey), stored.Iters), err
}

// grantOperator allows the commands what docs/start/prerequisites.md says that they need, and no more.
func (l *Lab) grantOperator(ctx context.Context) error {
	if l.opts.Security == "" {
		return nil
	}
	return l.WithAdmin(func(admin *kadm.Client) error {
		return createACLs(ctx, admin, kadm.NewACLs().Allow("User:"+operatorUser).AllowHosts("*").
			Operations(kadm.OpAlter, kadm.OpClusterAction).Clusters().ResourcePatternType(kadm.ACLPatternLiteral))
	})
}
