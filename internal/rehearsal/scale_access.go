package rehearsal

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"kraftbridge/metadata"
)

const (
	trafficPrefix = "traffic" // its client id too
	labClientID   = "kgo"
	finalTopic    = "after-migration"

	ownClients = "Left out, since they would apply to the rehearsal's own users"
)

var (
	labUsers = []string{"ANONYMOUS", seedUser, lateUser, brokerUser, nodeUser, adminUser, operatorUser, strangerUser}
	// probedTopics are those that users other than super users must reach.
	probedTopics = []string{openTopic, secretTopic, lateTopic}

	// quotaFloors leave the lab's clients unthrottled.
	quotaFloors = map[string]float64{
		"producer_byte_rate": 1 << 20, "consumer_byte_rate": 1 << 20, "request_percentage": 100,
		"controller_mutation_rate": 100, "connection_creation_rate": 1000,
	}
)

// isLabTopic counts '.' and '_' as one character, as Kafka does when it refuses a name.
func isLabTopic(name string) bool {
	name = strings.ReplaceAll(name, ".", "_")
	return strings.HasPrefix(name, trafficPrefix+"-") || slices.Contains(probedTopics, name) ||
		slices.Contains([]string{finalTopic, "__consumer_offsets", "__transaction_state", "__cluster_metadata"}, name)
}

// within counts one more of a kind, and notes it if that is past the bound.
func (s *scaler) within(kind, name string) bool {
	if s.counts[kind]++; s.counts[kind] > maxEntries {
		s.note(fmt.Sprintf("Left out, past %d %s", maxEntries, kind), name)
	}
	return s.counts[kind] <= maxEntries
}

func (s *scaler) acls() {
	for acl := range s.source.ACLs() {
		name := fmt.Sprintf("ACL %s %s %s on %s %s", acl.Permission, acl.Principal, acl.Operation, acl.ResourceType, acl.ResourceName)
		if swaysChecks(acl) {
			s.note(ownClients, name)
		} else if s.within("ACLs", name) {
			s.records = append(s.records, acl)
		}
	}
}

// swaysChecks reports whether an ACL could change what the lab's users are allowed or denied in its checks.
func swaysChecks(acl *metadata.AccessControlEntryRecord) bool {
	user, _ := strings.CutPrefix(acl.Principal, "User:")
	if user != "*" && !slices.Contains(labUsers, user) {
		return false
	}
	switch acl.ResourceType {
	case metadata.ResourceCluster:
		return acl.Permission == metadata.Deny ||
			slices.Contains([]metadata.Operation{metadata.OpAll, metadata.OpAlter, metadata.OpClusterAction}, acl.Operation)
	case metadata.ResourceTopic:
		return slices.ContainsFunc(probedTopics, func(topic string) bool {
			if acl.PatternType == metadata.PatternPrefixed {
				return strings.HasPrefix(topic, acl.ResourceName)
			}
			return acl.ResourceName == topic || acl.ResourceName == "*" && acl.Permission == metadata.Deny
		})
	}
	return false
}

func (s *scaler) quotas() {
	for entity := range s.source.QuotaEntities() {
		if slices.Contains(labUsers, entity.User.Name) {
			s.note(ownClients, entity.String())
			continue
		}
		if !s.within("quota entities", entity.String()) {
			continue
		}
		quotas := s.source.Quotas(entity)
		for _, key := range slices.Sorted(maps.Keys(quotas)) {
			value := quotas[key]
			if floor := quotaFloors[key]; value < floor && reachesLab(entity) {
				value = floor
				s.note("Raised, since they would throttle the rehearsal's own clients", fmt.Sprintf("%s in %s, to %.0f", key, entity, floor))
			}
			s.records = append(s.records, &metadata.ClientQuotaRecord{Entity: entity.Parts(), Key: key, Value: value})
		}
	}
}

// reachesLab relies on an absent or default component having no name.
func reachesLab(entity metadata.QuotaEntity) bool {
	return entity.User.Name == "" && slices.Contains([]string{"", trafficPrefix, labClientID}, entity.ClientID.Name) &&
		slices.Contains([]string{"", "127.0.0.1", "localhost"}, entity.IP.Name)
}

func (s *scaler) credentials(redacted bool) {
	for credential := range s.source.Credentials() {
		switch name := fmt.Sprintf("%s credential of %s", credential.Mechanism, credential.Name); {
		case redacted:
			s.note("Left out, since the dump is redacted", name)
		case slices.Contains(labUsers, credential.Name):
			s.note(ownClients, name)
		case s.within("credentials", name):
			s.records = append(s.records, credential)
		}
	}
}
