package controller

import (
	"fmt"
	"math"
	"net/netip"
	"slices"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"kraftbridge/metadata"
)

// quotaKeys gives each quota's entity and range. Every value must be above 0.
var quotaKeys = map[string]struct {
	forIP, whole bool
	limit        float64
}{
	"producer_byte_rate":       {whole: true, limit: math.MaxInt64},
	"consumer_byte_rate":       {whole: true, limit: math.MaxInt64},
	"request_percentage":       {limit: math.MaxFloat64},
	"controller_mutation_rate": {limit: math.MaxFloat64},
	"connection_creation_rate": {forIP: true, whole: true, limit: math.MaxInt32},
}

func quotaResult(entry kmsg.AlterClientQuotasRequestEntry, f *fault) kmsg.AlterClientQuotasResponseEntry {
	result := kmsg.AlterClientQuotasResponseEntry{ErrorCode: f.code(), ErrorMessage: f.text()}
	for _, part := range entry.Entity {
		result.Entity = append(result.Entity, kmsg.AlterClientQuotasResponseEntryEntity(part))
	}
	return result
}

func refuseAlterQuotas(request *kmsg.AlterClientQuotasRequest, f *fault) *kmsg.AlterClientQuotasResponse {
	response := &kmsg.AlterClientQuotasResponse{}
	for _, entry := range request.Entries {
		response.Entries = append(response.Entries, quotaResult(entry, f))
	}
	return response
}

// entityText is equal for entries that name the same entity, valid or not.
func entityText(entry kmsg.AlterClientQuotasRequestEntry) string {
	var parts []string
	for _, part := range entry.Entity {
		text := fmt.Sprintf("%q", part.Type)
		if part.Name != nil {
			text += fmt.Sprintf("=%q", *part.Name)
		}
		parts = append(parts, text)
	}
	slices.Sort(parts)
	return fmt.Sprint(parts)
}

func (c *call) alterQuotas(request *kmsg.AlterClientQuotasRequest) *kmsg.AlterClientQuotasResponse {
	defer c.undoIf(request.ValidateOnly)()
	entries, twice := distinct(request.Entries, entityText)
	response := &kmsg.AlterClientQuotasResponse{}
	for _, entry := range entries {
		f := fail(kerr.InvalidRequest, "Duplicate entity.")
		if !twice[entityText(entry)] {
			f = c.alterQuota(entry)
		}
		response.Entries = append(response.Entries, quotaResult(entry, f))
	}
	return response
}

func (c *call) alterQuota(entry kmsg.AlterClientQuotasRequestEntry) *fault {
	entity, f := c.quotaEntity(entry.Entity)
	if f != nil {
		return f
	}
	if ops, _ := distinct(entry.Ops, func(op kmsg.AlterClientQuotasRequestEntryOp) string { return op.Key }); len(ops) < len(entry.Ops) {
		return fail(kerr.InvalidRequest, "Duplicate quota key.")
	}
	var records []metadata.Record
	for _, op := range entry.Ops {
		old, had := c.image().Quotas(entity)[op.Key]
		if op.Remove {
			if had {
				records = append(records, &metadata.ClientQuotaRecord{Entity: entity.Parts(), Key: op.Key, Remove: true})
			}
		} else if f := checkQuota(entity, op.Key, op.Value); f != nil {
			return f
		} else if old != op.Value {
			records = append(records, &metadata.ClientQuotaRecord{Entity: entity.Parts(), Key: op.Key, Value: op.Value})
		}
	}
	return c.store(records, kerr.InvalidRequest, entity)
}

func (c *call) quotaEntity(asked []kmsg.AlterClientQuotasRequestEntryEntity) (metadata.QuotaEntity, *fault) {
	var parts []metadata.EntityPart
	for _, part := range asked {
		parts = append(parts, metadata.EntityPart{Type: part.Type, Name: part.Name})
	}
	entity, err := metadata.NewQuotaEntity(parts)
	switch {
	case err != nil:
		return entity, fail(kerr.InvalidRequest, "%v", err)
	case slices.Contains([]metadata.EntityName{entity.User, entity.ClientID, entity.IP}, metadata.Named("")):
		return entity, fail(kerr.InvalidRequest, "A name in the quota entity is empty.")
	case entity.IP.Present && (entity.User.Present || entity.ClientID.Present):
		return entity, fail(kerr.InvalidRequest, "An IP address cannot be combined with a user or a client id.")
	}
	// A ZooKeeper-mode broker does not start on a name that it cannot resolve, and no name is resolved here.
	if _, err := netip.ParseAddr(entity.IP.Name); entity.IP.Name != "" && err != nil && c.image().Quotas(entity) == nil {
		return entity, fail(kerr.InvalidRequest, "%.100q is not an IP address; the bridge does not resolve host names.", entity.IP.Name)
	}
	return entity, checkLengths(kerr.InvalidRequest, "A name in the quota entity", entity.User.Name, entity.ClientID.Name, entity.IP.Name)
}

func checkQuota(entity metadata.QuotaEntity, key string, value float64) *fault {
	rule, known := quotaKeys[key]
	switch {
	case !known || rule.forIP != entity.IP.Present:
		return fail(kerr.InvalidRequest, "%.100q is not a quota of this kind of entity.", key)
	case !within(value, math.SmallestNonzeroFloat64, rule.limit):
		return fail(kerr.InvalidRequest, "Quota %s must be above 0 and at most %g.", key, rule.limit)
	case rule.whole && value != math.Trunc(value):
		return fail(kerr.InvalidRequest, "Quota %s must be a whole number.", key)
	}
	return nil
}
