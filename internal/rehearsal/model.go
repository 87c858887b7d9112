package rehearsal

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"os"
	"path"
	"slices"
	"strings"

	"github.com/rs/zerolog"

	"kraftbridge/internal/kafka/props"
	"kraftbridge/internal/ops/compare"
	zkclient "kraftbridge/internal/zk/client"
	"kraftbridge/internal/zk/znode"
	"kraftbridge/metadata"
	"kraftbridge/testenv/each"
	"kraftbridge/verify"
	"kraftbridge/zkreader"
	"kraftbridge/zktree"
)

// LoadModel scales down the metadata in a dump.
func LoadModel(ctx context.Context, dump string) (*Model, error) {
	file, err := os.Open(dump)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	tree, info, err := zktree.ReadDump(file)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", dump, err)
	}
	view, err := zkreader.Read(ctx, tree, zkreader.Options{})
	if err != nil {
		return nil, fmt.Errorf("%s: %w", dump, err)
	}
	model, err := scaleDown(view.Image, info.Redacted)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", dump, err)
	}
	var unconverted []string
	for _, finding := range view.Findings {
		if !slices.Contains([]string{zkreader.CodeMissingTopicID, zkreader.CodeMissingState}, finding.Code) {
			unconverted = append(unconverted, finding.Path)
		}
	}
	if slices.Sort(unconverted); len(unconverted) > 0 {
		model.Scaled = append(model.Scaled, "Left out in whole or part, as migrator plan explains: "+some(slices.Compact(unconverted)))
	}
	return model, nil
}

// znodes is the model as brokers find it at their first start, by path. Their controller makes the partitions' states.
func (m *Model) znodes() (map[string][]byte, error) {
	nodes, configs := map[string][]byte{}, map[string]map[string]string{}
	set := func(entity metadata.QuotaEntity, key, value string) {
		at := znode.EntityPath(entity)
		if configs[at] == nil {
			configs[at] = map[string]string{}
		}
		configs[at][key] = value
	}
	for topic := range m.image.Topics() {
		nodes[znode.TopicPath(topic.Name)] = znode.TopicOf(m.image, topic).Encode()
		configs[znode.ConfigPath(topicResource(topic.Name))] = maps.Collect(maps.All(m.image.Config(topicResource(topic.Name))))
	}
	for entity := range m.image.QuotaEntities() {
		for key, value := range m.image.Quotas(entity) {
			text, err := znode.EncodeQuota(key, value)
			if err != nil {
				return nil, fmt.Errorf("%s: %w", entity, err)
			}
			set(entity, key, text)
		}
	}
	for credential := range m.image.Credentials() {
		set(znode.UserEntity(credential.Name), credential.Mechanism.String(), znode.EncodeCredential(credential))
	}
	for acl := range m.image.ACLs() {
		if at := znode.ACLPath(acl.Resource()); nodes[at] == nil {
			nodes[at] = znode.EncodeACLs(znode.ACLsOf(m.image, acl.Resource()), nil)
		}
	}
	for at, values := range configs {
		nodes[at] = znode.Config{Values: values}.Encode()
	}
	return nodes, nil
}

// plant creates the model's znodes, and the parents that are missing. A secured tree gets the ACLs that brokers give.
func (m *Model) plant(ctx context.Context, tree zktree.Writer, secured bool) error {
	nodes, err := m.znodes()
	if err != nil {
		return err
	}
	paths := map[string]bool{}
	for at := range nodes {
		for ; at != "/"; at = path.Dir(at) {
			paths[at] = true
		}
	}
	for _, at := range slices.Sorted(maps.Keys(paths)) {
		op := zktree.Op{Kind: zktree.OpCreate, Path: at, Data: nodes[at]}
		if secured {
			if op.ACL = []zktree.ACL{{Scheme: "auth", Perms: permAll}}; !holdsSecrets(at) {
				op.ACL = append(op.ACL, worldReads)
			}
		}
		if err := tree.Multi(ctx, op); err != nil && (op.Data != nil || !errors.Is(err, zktree.ErrNodeExists)) {
			return err
		}
	}
	return nil
}

// heldBy says what a view lacks of the model. Leaders and ISRs move, and the lab adds ACLs of its own.
func (m *Model) heldBy(view verify.Side) error {
	if hidden := view.Lacks & (verify.ACLs | verify.Quotas | verify.Credentials); hidden != 0 {
		return fmt.Errorf("%s cannot be read", strings.Join(hidden.Names(), ", "))
	}
	want := verify.Side{Store: verify.ZooKeeper, Image: m.image, Lacks: verify.LeaderEpochs | verify.PartitionEpochs | verify.ProducerIDs}
	view.Omits = nil // a config that is not shown counts as lost
	var lost []string
	for _, d := range verify.Compare(want, view, m.image.Keys()) {
		_, isACL := d.Key.(metadata.ResourcePattern)
		if added := isACL && d.Kind == verify.Extra; !added && d.Field != "leader" && d.Field != "isr" {
			lost = append(lost, d.String())
		}
	}
	return unless(len(lost) == 0, "with the dump on the left: %s", some(lost))
}

// plantModel runs before the brokers' first start, so they read the model as they would their own past.
func (l *Lab) plantModel(ctx context.Context) error {
	if l.opts.Model == nil {
		return nil
	}
	return withZooKeeper(ctx, l.Connect(), l.setUp.zooKeeperClient, func(conn *zkclient.Conn) error {
		plant := func(ctx context.Context) error { return l.opts.Model.plant(ctx, conn, l.opts.Security != "") }
		return doing("write the dump's metadata to ZooKeeper", inOrder(ctx, conn.CreateChroot, plant))
	})
}

// awaitModel waits until each broker, and each further view, shows all of the model.
func (l *Lab) awaitModel(ctx context.Context, further []string) error {
	keys, err := props.Load(l.adminConfig())
	if err != nil {
		return err
	}
	for _, addr := range l.brokerAddrs() {
		further = append(further, "broker://"+addr)
	}
	return each.Do(further, func(view string) error {
		spec, err := compare.Parse(view)
		if err != nil {
			return err
		}
		return l.Await(ctx, view+" to show the dump's metadata", func() error {
			side, err := compare.Read(ctx, spec, compare.Access{Props: keys, Log: zerolog.Nop()})
			if err != nil {
				return err
			}
			return l.opts.Model.heldBy(side)
		})
	})
}

func (r *run) modelLoaded(ctx context.Context) error {
	return inOrder(ctx, with(r.lab.awaitModel, nil), r.lab.AwaitHealthy)
}

// modelKept also reads the controllers' log, since brokers do not show a credential's salt and keys.
func (r *run) modelKept(ctx context.Context) error {
	kept := with(r.lab.awaitModel, []string{"controller://" + r.lab.Controllers()})
	return r.try(ctx, 2*guaranteeTimeout, Guarantee{"the dump's metadata", "in the log and on every broker: " + r.plan.Model.String(), kept})
}
