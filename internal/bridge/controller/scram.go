package controller

import (
	"crypto/hmac"
	"crypto/sha256"
	"crypto/sha512"
	"hash"
	"maps"
	"slices"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"kraftbridge/metadata"
)

const (
	minIterations = 4096
	maxIterations = 16384
)

var scramHashes = map[metadata.Mechanism]func() hash.Hash{metadata.ScramSHA256: sha256.New, metadata.ScramSHA512: sha512.New}

func mac(newHash func() hash.Hash, key []byte, text string) []byte {
	h := hmac.New(newHash, key)
	h.Write([]byte(text))
	return h.Sum(nil)
}

// credentialChange is the outcome for one user: a record or a fault.
type credentialChange struct {
	record metadata.Record
	fault  *fault
}

func credentialResults(changes map[string]credentialChange, outcome func(user string) *fault) *kmsg.AlterUserSCRAMCredentialsResponse {
	response := &kmsg.AlterUserSCRAMCredentialsResponse{}
	for _, user := range slices.Sorted(maps.Keys(changes)) {
		f := outcome(user)
		response.Results = append(response.Results, kmsg.AlterUserSCRAMCredentialsResponseResult{User: user, ErrorCode: f.code(), ErrorMessage: f.text()})
	}
	return response
}

func refuseAlterCredentials(request *kmsg.AlterUserSCRAMCredentialsRequest, f *fault) *kmsg.AlterUserSCRAMCredentialsResponse {
	users := map[string]credentialChange{}
	for _, deletion := range request.Deletions {
		users[deletion.Name] = credentialChange{}
	}
	for _, upsertion := range request.Upsertions {
		users[upsertion.Name] = credentialChange{}
	}
	return credentialResults(users, func(string) *fault { return f })
}

// alterCredentials allows one change for each user. A user's first fault stands.
func (c *call) alterCredentials(request *kmsg.AlterUserSCRAMCredentialsRequest) *kmsg.AlterUserSCRAMCredentialsResponse {
	if c.image().Level() < metadata.LevelSCRAM {
		return refuseAlterCredentials(request, fail(kerr.UnsupportedVersion, "Metadata version %s has no SCRAM credentials.", c.image().Level()))
	}
	changes := map[string]credentialChange{}
	note := func(user string, change credentialChange) {
		if earlier, ok := changes[user]; !ok {
			changes[user] = change
		} else if earlier.fault == nil {
			changes[user] = credentialChange{fault: fail(kerr.DuplicateResource, "One request can change a user's credentials only once.")}
		}
	}
	for _, deletion := range request.Deletions {
		note(deletion.Name, c.credentialRemoval(deletion.Name, metadata.Mechanism(deletion.Mechanism)))
	}
	for _, upsertion := range request.Upsertions {
		note(upsertion.Name, newCredential(upsertion))
	}
	return credentialResults(changes, func(user string) *fault {
		if f := changes[user].fault; f != nil {
			return f
		}
		return c.store([]metadata.Record{changes[user].record}, kerr.UnacceptableCredential, metadata.UserKey(user))
	})
}

func checkCredentialName(user string, mechanism metadata.Mechanism) *fault {
	if user == "" {
		return fail(kerr.UnacceptableCredential, "The user name is empty.")
	}
	if scramHashes[mechanism] == nil {
		return fail(kerr.UnsupportedSaslMechanism, "Unknown SCRAM mechanism %d.", int8(mechanism))
	}
	return checkLengths(kerr.UnacceptableCredential, "The user name", user)
}

func (c *call) credentialRemoval(user string, mechanism metadata.Mechanism) credentialChange {
	f := checkCredentialName(user, mechanism)
	if f == nil && c.image().Credential(user, mechanism) == nil {
		f = fail(kerr.ResourceNotFound, "The user has no %s credential.", mechanism)
	}
	return credentialChange{&metadata.RemoveUserScramCredentialRecord{Name: user, Mechanism: mechanism}, f}
}

// newCredential derives the keys of RFC 5802. The salted password is not kept.
func newCredential(asked kmsg.AlterUserSCRAMCredentialsRequestUpsertion) credentialChange {
	mechanism := metadata.Mechanism(asked.Mechanism)
	switch f := checkCredentialName(asked.Name, mechanism); {
	case f != nil:
		return credentialChange{fault: f}
	case !within(asked.Iterations, minIterations, maxIterations):
		return credentialChange{fault: fail(kerr.UnacceptableCredential, "Iterations must be from %d to %d.", minIterations, maxIterations)}
	case len(asked.Salt) == 0 || len(asked.SaltedPassword) == 0:
		return credentialChange{fault: fail(kerr.UnacceptableCredential, "The salt or the salted password is empty.")}
	}
	newHash := scramHashes[mechanism]
	stored := newHash()
	stored.Write(mac(newHash, asked.SaltedPassword, "Client Key"))
	return credentialChange{record: &metadata.UserScramCredentialRecord{
		// The salt is copied out of the request's buffer, which also holds the salted password.
		Name: asked.Name, Mechanism: mechanism, Salt: slices.Clone(asked.Salt), Iterations: asked.Iterations,
		StoredKey: stored.Sum(nil), ServerKey: mac(newHash, asked.SaltedPassword, "Server Key"),
	}}
}
