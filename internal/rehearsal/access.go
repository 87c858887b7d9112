package rehearsal

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"

	zkclient "kraftbridge/internal/zk/client"
	"kraftbridge/zktree"
)

// ZooKeeper's permission bits.
const permRead, permAll = 1, 31

var worldReads = zktree.ACL{Scheme: "world", ID: "anyone", Perms: permRead}

// secretZnodes are the subtrees that Kafka hides from the world.
var secretZnodes = []string{"/config/users", "/config/brokers", "/delegation_token/tokens"}

// CheckDenials requires that the bridge, as the controller, refuses users who can log in and lack the right: one who
// runs a command, and one whose request a broker forwards.
func (s *Seeds) CheckDenials(ctx context.Context) error {
	l := s.lab
	file := l.path("stranger.properties")
	if err := l.setUp.stranger.Write(file); err != nil {
		return err
	}
	_, err := l.Migrator(ctx, "rollback", "--dry-run", "--bootstrap-controller", l.Controllers(), "--command-config", file)
	if err == nil || !strings.Contains(err.Error(), "User:"+strangerUser) {
		return errors.Join(errors.New("a stranger's command was not denied"), err)
	}
	cl, err := saslClient(l.Brokers[0], s.login())
	if err != nil {
		return err
	}
	defer cl.Close()
	if _, err := kadm.NewClient(cl).DeleteTopic(ctx, secretTopic); !errors.Is(err, kerr.TopicAuthorizationFailed) {
		return errors.Join(fmt.Errorf("user %s was not denied the deletion of %s", seedUser, secretTopic), err)
	}
	return nil
}

// CheckZnodeACLs requires that every znode has the ACL that a broker gives, that those in created are among them, and
// that a client with no login can read none that holds secrets. It returns how many it saw.
func (l *Lab) CheckZnodeACLs(ctx context.Context, created ...string) (int, error) {
	acls := map[string][]zktree.ACL{}
	err := withZooKeeper(ctx, l.Connect(), l.setUp.zooKeeperClient, func(conn *zkclient.Conn) error {
		var paths []string
		err := zktree.Walk(ctx, conn, []string{"/"}, func(node zktree.Node) error {
			paths = append(paths, node.Path)
			return doing("read "+node.Path+" as the brokers", node.Err)
		})
		if err != nil {
			return err
		}
		lists, err := conn.ACLs(ctx, paths...)
		for i, list := range lists {
			if list != nil { // or it has been deleted since
				acls[paths[i]] = list
			}
		}
		return err
	})
	if err != nil {
		return 0, err
	}
	return len(acls), errors.Join(judgeACLs(acls, created), withZooKeeper(ctx, l.ZooKeeper.Connect()+chroot, nil, func(conn *zkclient.Conn) error {
		secret := slices.DeleteFunc(slices.Sorted(maps.Keys(acls)), func(path string) bool { return !holdsSecrets(path) })
		nodes, err := conn.Get(ctx, secret...)
		if i := slices.IndexFunc(nodes, func(n zktree.Node) bool { return n.Err == nil }); i >= 0 {
			return fmt.Errorf("anyone can read %s", nodes[i].Path)
		}
		return err
	}))
}

func holdsSecrets(path string) bool {
	return slices.ContainsFunc(secretZnodes, func(root string) bool { return strings.HasPrefix(path, root) })
}

// judgeACLs takes the brokers' identity from a znode that one of them made.
func judgeACLs(acls map[string][]zktree.ACL, created []string) error {
	owners := slices.DeleteFunc(slices.Clone(acls["/brokers/ids"]), func(e zktree.ACL) bool { return e.Scheme == "world" })
	if len(owners) == 0 {
		return errors.New("the ACL of /brokers/ids does not name the brokers")
	}
	var wrong []string
	for _, path := range created {
		if acls[path] == nil {
			wrong = append(wrong, path+" is missing")
		}
	}
	for path, have := range acls {
		want := slices.Clip(owners)
		if !holdsSecrets(path) {
			want = append(want, worldReads)
		}
		differs := len(have) != len(want) || slices.ContainsFunc(want, func(e zktree.ACL) bool { return !slices.Contains(have, e) })
		if differs && path != "/consumers" { // which Kafka leaves open
			wrong = append(wrong, fmt.Sprintf("%s has %v, not %v", path, have, want))
		}
	}
	if slices.Sort(wrong); len(wrong) > 0 {
		return fmt.Errorf("%d znodes are wrong; the first: %s", len(wrong), wrong[0])
	}
	return nil
}
