package metadata

import (
	"cmp"
	"errors"
	"fmt"
	"strings"
)

// The entity types of quotas.
const (
	entityUser     = "user"
	entityClientID = "client-id"
	entityIP       = "ip"
)

// QuotaEntity owns a set of quotas: a user, a client id, both, or an address.
type QuotaEntity struct {
	User, ClientID, IP EntityName
}

// EntityName is one component of a [QuotaEntity]. The zero value is an absent one.
type EntityName struct {
	Present bool
	Default bool
	Name    string
}

// DefaultEntity is the component that matches every name without a quota of its own.
var DefaultEntity = EntityName{Present: true, Default: true}

// Named returns the component that matches name.
func Named(name string) EntityName { return EntityName{Present: true, Name: name} }

// NewQuotaEntity reads the entity of a record or request.
func NewQuotaEntity(parts []EntityPart) (QuotaEntity, error) {
	var entity QuotaEntity
	if len(parts) == 0 {
		return entity, errors.New("the quota entity is empty")
	}
	for _, part := range parts {
		name := DefaultEntity
		if part.Name != nil {
			name = Named(*part.Name)
		}
		switch part.Type {
		case entityUser:
			entity.User = name
		case entityClientID:
			entity.ClientID = name
		case entityIP:
			entity.IP = name
		default:
			return entity, fmt.Errorf("unknown quota entity type %.40q", part.Type)
		}
	}
	return entity, nil
}

// Parts gives the entity as a record holds it.
func (e QuotaEntity) Parts() []EntityPart {
	var parts []EntityPart
	add := func(entityType string, name EntityName) {
		switch {
		case name.Default:
			parts = append(parts, EntityPart{Type: entityType})
		case name.Present:
			parts = append(parts, EntityPart{Type: entityType, Name: &name.Name})
		}
	}
	add(entityUser, e.User)
	add(entityClientID, e.ClientID)
	add(entityIP, e.IP)
	return parts
}

func (e QuotaEntity) String() string {
	words := []string{"quotas of"}
	for _, part := range e.Parts() {
		name := "<default>"
		if part.Name != nil {
			name = *part.Name
		}
		words = append(words, part.Type, name)
	}
	return strings.Join(words, " ")
}

func (e QuotaEntity) compare(o QuotaEntity) int {
	return cmp.Or(e.User.compare(o.User), e.ClientID.compare(o.ClientID), e.IP.compare(o.IP))
}

func (n EntityName) compare(o EntityName) int {
	return cmp.Or(cmp.Compare(n.rank(), o.rank()), strings.Compare(n.Name, o.Name))
}

func (n EntityName) rank() int {
	switch {
	case n.Default:
		return 1
	case n.Present:
		return 2
	}
	return 0
}
