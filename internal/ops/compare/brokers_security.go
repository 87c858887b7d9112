package compare

import (
	"context"
	"errors"
	"fmt"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"kraftbridge/internal/kafka/admin"
	"kraftbridge/internal/kafka/wire"
	"kraftbridge/metadata"
	"kraftbridge/verify"
)

// unless passes err on, unless it only says that the broker cannot or will not tell the aspect.
func (s *survey) unless(aspect verify.Aspects, err error) error {
	switch {
	case errors.Is(err, wire.ErrUnsupported), errors.Is(err, kerr.UnsupportedVersion):
		s.look.lacks(aspect, "this release does not tell them")
	case errors.Is(err, kerr.SecurityDisabled):
		s.look.lacks(aspect, "it has no authorizer")
	case errors.Is(err, kerr.ClusterAuthorizationFailed):
		s.look.lacks(aspect, "it refuses to describe them")
	case err != nil:
		return fmt.Errorf("describe %s: %w", aspect.Names()[0], err)
	}
	return nil
}

func (s *survey) quotas(ctx context.Context) error {
	response, err := admin.Ask[*kmsg.DescribeClientQuotasResponse](ctx, s.client, kmsg.NewPtrDescribeClientQuotasRequest())
	if err == nil {
		err = kerr.ErrorForCode(response.ErrorCode)
	}
	if err != nil {
		return s.unless(verify.Quotas, err)
	}
	var records []metadata.Record
	for _, entry := range response.Entries {
		var entity []metadata.EntityPart
		for _, part := range entry.Entity {
			entity = append(entity, metadata.EntityPart{Type: part.Type, Name: part.Name})
		}
		for _, quota := range entry.Values {
			records = append(records, &metadata.ClientQuotaRecord{Entity: entity, Key: quota.Key, Value: quota.Value})
		}
	}
	return s.builder.Replay(records...)
}

func (s *survey) credentials(ctx context.Context) error {
	response, err := admin.Ask[*kmsg.DescribeUserSCRAMCredentialsResponse](ctx, s.client, kmsg.NewPtrDescribeUserSCRAMCredentialsRequest())
	if err == nil {
		err = kerr.ErrorForCode(response.ErrorCode)
	}
	if err != nil {
		return s.unless(verify.Credentials, err)
	}
	var records []metadata.Record
	for _, user := range response.Results {
		for _, info := range user.CredentialInfos {
			records = append(records, &metadata.UserScramCredentialRecord{Name: user.User, Mechanism: metadata.Mechanism(info.Mechanism), Iterations: info.Iterations})
		}
	}
	return s.builder.Replay(records...)
}

func (s *survey) acls(ctx context.Context) error {
	request := kmsg.NewPtrDescribeACLsRequest()
	request.ResourceType, request.ResourcePatternType = kmsg.ACLResourceTypeAny, kmsg.ACLResourcePatternTypeAny
	request.Operation, request.PermissionType = kmsg.ACLOperationAny, kmsg.ACLPermissionTypeAny
	response, err := admin.Ask[*kmsg.DescribeACLsResponse](ctx, s.client, request)
	if err == nil {
		err = kerr.ErrorForCode(response.ErrorCode)
	}
	if err != nil {
		return s.unless(verify.ACLs, err)
	}
	var records []metadata.Record
	for _, resource := range response.Resources {
		for _, acl := range resource.ACLs {
			records = append(records, &metadata.AccessControlEntryRecord{
				ID:           standInID(fmt.Sprint(len(records))),
				ResourceType: metadata.ResourceType(resource.ResourceType), ResourceName: resource.ResourceName,
				PatternType: metadata.PatternType(resource.ResourcePatternType), Principal: acl.Principal, Host: acl.Host,
				Operation: metadata.Operation(acl.Operation), Permission: metadata.Permission(acl.PermissionType),
			})
		}
	}
	return s.builder.Replay(records...)
}
