package controller

import (
	"iter"
	"slices"
	"strings"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"kraftbridge/internal/kafka/authz"
	"kraftbridge/metadata"
)

var noAuthorizer = fail(kerr.SecurityDisabled, "No authorizer is configured: set authorizer.class.name on the controllers.")

func refuseCreateACLs(request *kmsg.CreateACLsRequest, f *fault) *kmsg.CreateACLsResponse {
	result := []kmsg.CreateACLsResponseResult{{ErrorCode: f.code(), ErrorMessage: f.text()}}
	return &kmsg.CreateACLsResponse{Results: slices.Repeat(result, len(request.Creations))}
}

func (c *call) createACLs(request *kmsg.CreateACLsRequest) *kmsg.CreateACLsResponse {
	if !c.config.Policy.Enabled() {
		return refuseCreateACLs(request, noAuthorizer)
	}
	acls, faults := make([]*metadata.AccessControlEntryRecord, len(request.Creations)), make([]*fault, len(request.Creations))
	var resources []metadata.ResourcePattern
	fresh := map[metadata.ResourcePattern][]int{}
	for i, asked := range request.Creations {
		acl := &metadata.AccessControlEntryRecord{
			ResourceType: metadata.ResourceType(asked.ResourceType), ResourceName: asked.ResourceName,
			PatternType: metadata.PatternType(asked.ResourcePatternType), Principal: asked.Principal, Host: asked.Host,
			Operation: metadata.Operation(asked.Operation), Permission: metadata.Permission(asked.PermissionType),
		}
		if acls[i], faults[i] = acl, checkACL(acl); faults[i] != nil || c.image().FindACL(acl) != nil {
			continue
		}
		if fresh[acl.Resource()] == nil {
			resources = append(resources, acl.Resource())
		}
		fresh[acl.Resource()] = append(fresh[acl.Resource()], i)
	}
	// A resource's new ACLs stand or fall together, as under ZooKeeper: checking its znode costs all of them.
	for _, resource := range resources {
		start := c.tx.save()
		for _, i := range fresh[resource] {
			if c.image().FindACL(acls[i]) == nil {
				acls[i].ID = metadata.NewUUID(c.tx.random)
				c.tx.must(acls[i])
			}
		}
		f := c.keepIfHeld(start, kerr.InvalidRequest, resource)
		for _, i := range fresh[resource] {
			faults[i] = f
		}
	}
	response := &kmsg.CreateACLsResponse{}
	for _, f := range faults {
		response.Results = append(response.Results, kmsg.CreateACLsResponseResult{ErrorCode: f.code(), ErrorMessage: f.text()})
	}
	return response
}

func checkACL(acl *metadata.AccessControlEntryRecord) *fault {
	switch {
	case !within(acl.ResourceType, metadata.ResourceTopic, metadata.ResourceUser),
		!within(acl.PatternType, metadata.PatternLiteral, metadata.PatternPrefixed),
		!within(acl.Operation, metadata.OpAll, metadata.OpDescribeTokens),
		!within(acl.Permission, metadata.Deny, metadata.Allow):
		return fail(kerr.InvalidRequest, "An ACL needs one resource type, pattern type, operation and permission that Kafka 3.9 knows.")
	case acl.ResourceType == metadata.ResourceCluster && acl.ResourceName != authz.ClusterName:
		return fail(kerr.InvalidRequest, "The cluster resource must be named %s.", authz.ClusterName)
	case acl.ResourceName == "":
		return fail(kerr.InvalidRequest, "The resource name is empty.")
	case !strings.Contains(acl.Principal, ":"):
		return fail(kerr.InvalidRequest, "%.200q is not a principal such as User:alice.", acl.Principal)
	}
	return checkLengths(kerr.InvalidRequest, "A name in the ACL", acl.ResourceName, acl.Principal, acl.Host)
}

func refuseDeleteACLs(request *kmsg.DeleteACLsRequest, f *fault) *kmsg.DeleteACLsResponse {
	result := []kmsg.DeleteACLsResponseResult{{ErrorCode: f.code(), ErrorMessage: f.text()}}
	return &kmsg.DeleteACLsResponse{Results: slices.Repeat(result, len(request.Filters))}
}

// deleteACLs reports an ACL under every filter that matches it.
func (c *call) deleteACLs(request *kmsg.DeleteACLsRequest) *kmsg.DeleteACLsResponse {
	if !c.config.Policy.Enabled() {
		return refuseDeleteACLs(request, noAuthorizer)
	}
	response, removed := &kmsg.DeleteACLsResponse{}, map[metadata.UUID]bool{}
	var records []metadata.Record
	for _, asked := range request.Filters {
		filter := aclFilter(asked)
		f := filter.check()
		result := kmsg.DeleteACLsResponseResult{ErrorCode: f.code(), ErrorMessage: f.text()}
		for acl := range filter.scope(c.image()) {
			if f != nil || !filter.matches(acl) {
				continue
			}
			result.MatchingACLs = append(result.MatchingACLs, describeACL(acl))
			if !removed[acl.ID] {
				removed[acl.ID], records = true, append(records, &metadata.RemoveAccessControlEntryRecord{ID: acl.ID})
			}
		}
		response.Results = append(response.Results, result)
	}
	c.tx.must(records...)
	return response
}

func describeACL(acl *metadata.AccessControlEntryRecord) kmsg.DeleteACLsResponseResultMatchingACL {
	return kmsg.DeleteACLsResponseResultMatchingACL{
		ResourceType: kmsg.ACLResourceType(acl.ResourceType), ResourceName: acl.ResourceName,
		ResourcePatternType: kmsg.ACLResourcePatternType(acl.PatternType), Principal: acl.Principal, Host: acl.Host,
		Operation: kmsg.ACLOperation(acl.Operation), PermissionType: kmsg.ACLPermissionType(acl.Permission),
	}
}

type aclFilter kmsg.DeleteACLsRequestFilter

func (f aclFilter) check() *fault {
	if within(f.ResourceType, kmsg.ACLResourceTypeAny, kmsg.ACLResourceTypeUser) &&
		within(f.ResourcePatternType, kmsg.ACLResourcePatternTypeAny, kmsg.ACLResourcePatternTypePrefixed) &&
		within(f.Operation, kmsg.ACLOperationAny, kmsg.ACLOperationDescribeTokens) &&
		within(f.PermissionType, kmsg.ACLPermissionTypeAny, kmsg.ACLPermissionTypeAllow) {
		return nil
	}
	return fail(kerr.InvalidRequest, "The filter has a value that Kafka 3.9 does not know.")
}

// scope yields the ACLs worth testing: one resource's if the filter names one.
func (f aclFilter) scope(image *metadata.Image) iter.Seq[*metadata.AccessControlEntryRecord] {
	if f.ResourceName == nil || f.ResourceType == kmsg.ACLResourceTypeAny || f.ResourcePatternType < kmsg.ACLResourcePatternTypeLiteral {
		return image.ACLs()
	}
	return image.ACLsOf(metadata.ResourcePattern{Type: metadata.ResourceType(f.ResourceType), Pattern: metadata.PatternType(f.ResourcePatternType), Name: *f.ResourceName})
}

func (f aclFilter) matches(acl *metadata.AccessControlEntryRecord) bool {
	return (f.ResourceType == kmsg.ACLResourceTypeAny || metadata.ResourceType(f.ResourceType) == acl.ResourceType) &&
		(f.Operation == kmsg.ACLOperationAny || metadata.Operation(f.Operation) == acl.Operation) &&
		(f.PermissionType == kmsg.ACLPermissionTypeAny || metadata.Permission(f.PermissionType) == acl.Permission) &&
		(f.Principal == nil || *f.Principal == acl.Principal) && (f.Host == nil || *f.Host == acl.Host) &&
		f.matchesPattern(acl.PatternType, acl.ResourceName)
}

func (f aclFilter) matchesPattern(kind metadata.PatternType, name string) bool {
	if f.ResourcePatternType != kmsg.ACLResourcePatternTypeMatch {
		return (f.ResourcePatternType == kmsg.ACLResourcePatternTypeAny || metadata.PatternType(f.ResourcePatternType) == kind) &&
			(f.ResourceName == nil || *f.ResourceName == name)
	}
	// Match selects the patterns that apply to a resource of that name.
	switch {
	case f.ResourceName == nil:
		return true
	case kind == metadata.PatternPrefixed:
		return strings.HasPrefix(*f.ResourceName, name)
	}
	return name == *f.ResourceName || name == "*"
}
