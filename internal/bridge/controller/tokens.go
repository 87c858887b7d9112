package controller

import (
	"cmp"
	"crypto/hmac"
	"crypto/sha512"
	"math"
	"slices"
	"strings"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"kraftbridge/metadata"
)

const anonymous = "User:ANONYMOUS"

// tokenPassword is what a token's holder logs in with. Brokers derive the same from the shared secret.
func (c *call) tokenPassword(id string) []byte {
	return mac(sha512.New, []byte(c.config.tokenSecret), id)
}

// millisFromNow saturates, since a period may be the largest number there is.
func (c *call) millisFromNow(period int64) int64 {
	now := c.tx.now.UnixMilli()
	return now + min(period, math.MaxInt64-max(now, 0))
}

// atMost reads a period in which 0 or less asks for the limit.
func atMost(period, limit int64) int64 {
	if period <= 0 {
		return limit
	}
	return min(period, limit)
}

func (c *call) tokenExpired(token *metadata.DelegationTokenRecord) bool {
	return min(token.ExpirationTimestamp, token.MaxTimestamp) < c.tx.now.UnixMilli()
}

func (c *call) checkTokenCaller() *fault {
	if c.caller.Token || c.caller.Principal == anonymous {
		return fail(kerr.DelegationTokenRequestNotAllowed, "Token requests need a login that is not itself a token.")
	}
	return nil
}

func (c *call) checkTokensEnabled() *fault {
	if c.config.tokenSecret == "" {
		return fail(kerr.DelegationTokenAuthDisabled, "The controllers have no delegation.token.secret.key.")
	}
	if c.image().Level() < metadata.LevelTokens {
		return fail(kerr.UnsupportedVersion, "Metadata version %s has no delegation tokens.", c.image().Level())
	}
	return nil
}

func refuseCreateToken(_ *kmsg.CreateDelegationTokenRequest, f *fault) *kmsg.CreateDelegationTokenResponse {
	return &kmsg.CreateDelegationTokenResponse{ErrorCode: f.code(), IssueTimestamp: -1, ExpiryTimestamp: -1, MaxTimestamp: -1}
}

func (c *call) createToken(request *kmsg.CreateDelegationTokenRequest) *kmsg.CreateDelegationTokenResponse {
	token, f := c.newToken(request)
	if f == nil {
		f = c.store([]metadata.Record{token}, kerr.InvalidRequest, metadata.TokenKey(token.TokenID))
	}
	if f != nil {
		return refuseCreateToken(request, f)
	}
	response := &kmsg.CreateDelegationTokenResponse{
		TokenID: token.TokenID, HMAC: c.tokenPassword(token.TokenID),
		IssueTimestamp: token.IssueTimestamp, ExpiryTimestamp: token.ExpirationTimestamp, MaxTimestamp: token.MaxTimestamp,
	}
	response.PrincipalType, response.PrincipalName, _ = strings.Cut(token.Owner, ":")
	response.TokenRequesterPrincipalType, response.TokenRequesterPrincipalName, _ = strings.Cut(token.Requester, ":")
	return response
}

func (c *call) newToken(request *kmsg.CreateDelegationTokenRequest) (*metadata.DelegationTokenRecord, *fault) {
	if f := c.checkTokenCaller(); f != nil {
		return nil, f
	}
	owner := c.caller.Principal
	if name := request.OwnerPrincipalName; name != nil && *name != "" {
		owner = *cmp.Or(request.OwnerPrincipalType, new("User")) + ":" + *name
	}
	if owner != c.caller.Principal {
		if f := c.require(metadata.OpCreateTokens, metadata.ResourceUser, owner); f != nil {
			return nil, f
		}
	}
	if f := c.checkTokensEnabled(); f != nil {
		return nil, f
	}
	token := &metadata.DelegationTokenRecord{
		TokenID: metadata.NewUUID(c.tx.random).String(), Owner: owner, Requester: c.caller.Principal,
		IssueTimestamp: c.tx.now.UnixMilli(), MaxTimestamp: c.millisFromNow(atMost(request.MaxLifetimeMillis, c.config.tokenLifetime)),
	}
	token.ExpirationTimestamp = min(token.MaxTimestamp, c.millisFromNow(c.config.tokenRenewal))
	for _, renewer := range request.Renewers {
		if renewer.PrincipalType != "User" {
			return nil, fail(kerr.InvalidPrincipalType, "A renewer must be of type User.")
		}
		token.Renewers = append(token.Renewers, "User:"+renewer.PrincipalName)
	}
	return token, checkLengths(kerr.InvalidRequest, "A principal", append([]string{token.Owner, token.Requester}, token.Renewers...)...)
}

func (c *call) findToken(password []byte) (*metadata.DelegationTokenRecord, *fault) {
	if f := cmp.Or(c.checkTokenCaller(), c.checkTokensEnabled()); f != nil {
		return nil, f
	}
	for token := range c.image().Tokens() {
		if hmac.Equal(password, c.tokenPassword(token.TokenID)) {
			return token, nil
		}
	}
	return nil, fail(kerr.DelegationTokenNotFound, "No token has this HMAC.")
}

func (c *call) checkRenewer(token *metadata.DelegationTokenRecord) *fault {
	if token.Owner != c.caller.Principal && !slices.Contains(token.Renewers, c.caller.Principal) {
		return fail(kerr.DelegationTokenOwnerMismatch, "Only the owner or a renewer may change a token.")
	}
	return nil
}

func (c *call) checkUnexpired(token *metadata.DelegationTokenRecord) *fault {
	if c.tokenExpired(token) {
		return fail(kerr.DelegationTokenExpired, "The token has expired.")
	}
	return nil
}

// expireAfter moves a token's expiry, within its lifetime, and returns it.
func (c *call) expireAfter(token *metadata.DelegationTokenRecord, period int64) int64 {
	changed := *token
	changed.ExpirationTimestamp = min(token.MaxTimestamp, c.millisFromNow(period))
	c.tx.must(&changed)
	return changed.ExpirationTimestamp
}

func refuseRenewToken(_ *kmsg.RenewDelegationTokenRequest, f *fault) *kmsg.RenewDelegationTokenResponse {
	return &kmsg.RenewDelegationTokenResponse{ErrorCode: f.code(), ExpiryTimestamp: -1}
}

func (c *call) renewToken(request *kmsg.RenewDelegationTokenRequest) *kmsg.RenewDelegationTokenResponse {
	token, f := c.findToken(request.HMAC)
	if f == nil {
		f = cmp.Or(c.checkUnexpired(token), c.checkRenewer(token))
	}
	if f != nil {
		return refuseRenewToken(request, f)
	}
	return &kmsg.RenewDelegationTokenResponse{ExpiryTimestamp: c.expireAfter(token, atMost(request.RenewTimeMillis, c.config.tokenRenewal))}
}

func refuseExpireToken(_ *kmsg.ExpireDelegationTokenRequest, f *fault) *kmsg.ExpireDelegationTokenResponse {
	return &kmsg.ExpireDelegationTokenResponse{ErrorCode: f.code(), ExpiryTimestamp: -1}
}

func (c *call) expireToken(request *kmsg.ExpireDelegationTokenRequest) *kmsg.ExpireDelegationTokenResponse {
	token, f := c.findToken(request.HMAC)
	if f == nil {
		f = c.checkRenewer(token)
	}
	if f != nil {
		return refuseExpireToken(request, f)
	}
	if request.ExpiryPeriodMillis < 0 {
		c.tx.must(&metadata.RemoveDelegationTokenRecord{TokenID: token.TokenID})
		return &kmsg.ExpireDelegationTokenResponse{ExpiryTimestamp: c.tx.now.UnixMilli()}
	}
	if f := c.checkUnexpired(token); f != nil {
		return refuseExpireToken(request, f)
	}
	return &kmsg.ExpireDelegationTokenResponse{ExpiryTimestamp: c.expireAfter(token, request.ExpiryPeriodMillis)}
}

func (c *call) sweepTokens() {
	var records []metadata.Record
	for token := range c.image().Tokens() {
		if c.tokenExpired(token) {
			records = append(records, &metadata.RemoveDelegationTokenRecord{TokenID: token.TokenID})
		}
	}
	c.tx.must(records...)
}
