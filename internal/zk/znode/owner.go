package znode

import (
	"bytes"
	"strings"
)

// Owner says whose a znode is.
type Owner int8

// The owners.
const (
	Kafka   Owner = iota // at one of Kafka's paths, with data in Kafka's form
	Damaged              // where Kafka reads metadata, with data that Kafka did not write
	Shared               // a parent of Kafka's znodes, with another program's data
	Foreign              // another program's, with all that is below it
)

// ConsumersPath holds the groups of the consumer that Kafka 2.0 removed.
const ConsumersPath = "/consumers"

// GroupParts are the children of such a group. A znode with none of them is no group.
var GroupParts = []string{"ids", "offsets", "owners"}

// shape is what Kafka keeps at one place in the tree.
type shape struct {
	holds     func(data []byte) bool
	otherwise Owner // of a znode here whose data does not pass
	named     map[string]*shape
	each      *shape                 // of the children that are not named
	names     func(name string) bool // which of those there can be; nil for any
}

type children = map[string]*shape

func parent(named children) *shape {
	return &shape{holds: func(data []byte) bool { return len(data) == 0 }, otherwise: Shared, named: named}
}

func parentOf(each *shape, names func(string) bool) *shape {
	s := parent(nil)
	s.each, s.names = each, names
	return s
}

func anything() *shape { return &shape{holds: func([]byte) bool { return true }} }

// object is a znode that is empty, or a JSON object with a member of that name.
func object(member string, otherwise Owner, named children) *shape {
	return &shape{otherwise: otherwise, named: named, holds: func(data []byte) bool {
		var d decoder
		for key := range d.root(data) {
			if string(key) == member {
				return true
			}
		}
		return len(data) == 0
	}}
}

func digits(text string) bool { return text != "" && strings.Trim(text, "-0123456789") == "" }

func number(otherwise Owner) *shape {
	return &shape{otherwise: otherwise, holds: func(data []byte) bool { return digits(string(bytes.TrimSpace(data))) }}
}

func queue(prefix string) *shape {
	return parentOf(anything(), func(name string) bool {
		sequence, ok := strings.CutPrefix(name, prefix)
		return ok && digits(sequence)
	})
}

var kafkaTree = func() *shape {
	configs := func(named children) *shape { return parentOf(object("config", Damaged, named), nil) }
	acls := object("acls", Damaged, nil)
	acls.each = acls // a resource's name may hold a slash
	aclTypes := children{}
	for resourceType := range resourceConstants {
		aclTypes[resourceType.String()] = parentOf(acls, nil)
	}
	partition := parent(children{"state": object("leader", Damaged, nil)})
	group := parent(children{
		"ids":     parentOf(object("subscription", Foreign, nil), nil),
		"offsets": parentOf(parentOf(number(Foreign), digits), nil),
		"owners":  parentOf(parentOf(anything(), digits), nil),
	})
	return parent(children{
		"admin": parent(children{
			"delete_topics":              parentOf(anything(), nil),
			"reassign_partitions":        object("partitions", Damaged, nil),
			"preferred_replica_election": object("partitions", Damaged, nil),
		}),
		"brokers": parent(children{
			"ids":    parentOf(anything(), digits),
			"seqid":  parent(nil),
			"topics": parentOf(object("partitions", Damaged, children{"partitions": parentOf(partition, digits)}), nil),
		}),
		"cluster": parent(children{"id": object("id", Damaged, nil)}),
		"config": parent(children{
			"brokers": configs(nil), "clients": configs(nil), "client-metrics": configs(nil), "ips": configs(nil), "topics": configs(nil),
			"users":   configs(children{"clients": configs(nil)}),
			"changes": queue("config_change_"),
		}),
		"consumers":        parentOf(group, nil),
		"controller":       object("brokerid", Damaged, nil),
		"controller_epoch": number(Damaged),
		"delegation_token": parent(children{"tokens": parentOf(object("tokenId", Damaged, nil), nil), "token_changes": queue("token_change_")}),
		// Older brokers leave these two names to other programs.
		"feature":                    object("status", Foreign, nil),
		"migration":                  object("kraft_metadata_offset", Foreign, nil),
		"isr_change_notification":    queue("isr_change_"),
		"kafka-acl":                  parent(aclTypes),
		"kafka-acl-changes":          queue("acl_changes_"),
		"kafka-acl-extended":         parent(children{"prefixed": parent(aclTypes)}),
		"kafka-acl-extended-changes": queue("acl_changes_"),
		"latest_producer_id_block":   object("block_end", Damaged, nil),
		"log_dir_event_notification": queue("log_dir_event_"),
		MarkerPath[1:]:               anything(),
	})
}()

// OwnerOf judges a znode by its path and its data, and not by what its parents hold.
func OwnerOf(path string, data []byte) Owner {
	s := kafkaTree
	for name := range strings.SplitSeq(path[1:], "/") {
		switch {
		case s.named[name] != nil:
			s = s.named[name]
		case s.each != nil && (s.names == nil || s.names(name)):
			s = s.each
		default:
			return Foreign
		}
	}
	if s.holds(data) {
		return Kafka
	}
	return s.otherwise
}
