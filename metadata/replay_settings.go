package metadata

import (
	"fmt"
	"strconv"
)

func (b *Builder) setConfig(r *ConfigRecord) error {
	resource := ConfigResource{r.ResourceType, r.ResourceName}
	if resource.Type == ConfigBroker && resource.Name != "" {
		if _, err := strconv.ParseInt(resource.Name, 10, 32); err != nil {
			return fmt.Errorf("%.40q is not a broker id", resource.Name)
		}
	}
	var value string
	if r.Value != nil {
		value = *r.Value
	}
	entry := configEntry{resource, withEntry(b.image.Config(resource), r.Name, value, r.Value != nil)}
	if entry.values == nil {
		b.image.configs.remove(entry)
	} else {
		b.image.configs.set(entry)
	}
	b.keys.Add(resource)
	return nil
}

func (b *Builder) setQuota(r *ClientQuotaRecord) error {
	entity, err := NewQuotaEntity(r.Entity)
	if err != nil {
		return err
	}
	entry := quotaEntry{entity, withEntry(b.image.Quotas(entity), r.Key, r.Value, !r.Remove)}
	if entry.values == nil {
		b.image.quotas.remove(entry)
	} else {
		b.image.quotas.set(entry)
	}
	b.keys.Add(entity)
	return nil
}

func (b *Builder) removeCredential(r *RemoveUserScramCredentialRecord) error {
	credential := b.image.Credential(r.Name, r.Mechanism)
	if credential == nil {
		return fmt.Errorf("user %s has no %s credential", r.Name, r.Mechanism)
	}
	b.image.credentials.remove(credential)
	b.keys.Add(UserKey(r.Name))
	return nil
}

func (b *Builder) addACL(r *AccessControlEntryRecord) error {
	entry := aclEntry{r.ID, r}
	if _, taken := b.image.aclIDs.get(entry); taken {
		return fmt.Errorf("ACL id %s is taken", r.ID)
	}
	if twin := b.image.FindACL(r); twin != nil {
		return fmt.Errorf("ACL %s repeats ACL %s", r.ID, twin.ID)
	}
	b.image.aclIDs.set(entry)
	b.image.acls.set(r)
	b.keys.Add(r.Resource())
	return nil
}

func (b *Builder) removeACL(r *RemoveAccessControlEntryRecord) error {
	entry, ok := b.image.aclIDs.get(aclEntry{id: r.ID})
	if !ok {
		return fmt.Errorf("no ACL has id %s", r.ID)
	}
	b.image.aclIDs.remove(entry)
	b.image.acls.remove(entry.acl)
	b.keys.Add(entry.acl.Resource())
	return nil
}
