package kerberos

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/jcmturner/gokrb5/v8/credentials"
	"github.com/jcmturner/gokrb5/v8/crypto"
	"github.com/jcmturner/gokrb5/v8/iana/errorcode"
	"github.com/jcmturner/gokrb5/v8/iana/keyusage"
	"github.com/jcmturner/gokrb5/v8/iana/patype"
	"github.com/jcmturner/gokrb5/v8/keytab"
	"github.com/jcmturner/gokrb5/v8/messages"
	"github.com/jcmturner/gokrb5/v8/types"
)

const maxReferrals = 6

// login gets a ticket-granting ticket with a key of the keytab (RFC 4120, 3.1).
func (c *Config) login(ctx context.Context, who principal, table *keytab.Keytab) (ticket, error) {
	config := *c.parsed
	config.LibDefaults.DefaultTktEnctypeIDs = keyTypes(table, who)
	request, err := messages.NewASReqForTGT(who.realm, &config, who.name)
	if err != nil {
		return ticket{}, err
	}
	data, err := c.ask(ctx, who.realm, &request)
	var refusal messages.KRBError
	if errors.As(err, &refusal) && slices.Contains([]int32{errorcode.KDC_ERR_PREAUTH_REQUIRED, errorcode.KDC_ERR_PREAUTH_FAILED}, refusal.ErrorCode) {
		if request.PAData, err = proveKey(table, who, refusal); err == nil {
			data, err = c.ask(ctx, who.realm, &request)
		}
	}
	var reply messages.ASRep
	if err == nil {
		err = reply.Unmarshal(data)
	}
	if err != nil {
		return ticket{}, err
	}
	holder := credentials.NewFromPrincipalName(who.name, who.realm).WithKeytab(keyFor(table, who, reply.EncPart.EType, reply.EncPart.KVNO))
	if ok, err := reply.Verify(&config, holder, request); !ok {
		return ticket{}, err
	}
	return ticket{who, reply.Ticket, reply.DecryptedEncPart.Key, reply.DecryptedEncPart.EndTime}, nil
}

// proveKey encrypts the time with the newest key of the first type that the KDC names and the keytab has.
func proveKey(table *keytab.Keytab, who principal, demand messages.KRBError) (types.PADataSequence, error) {
	held := keyTypes(table, who)
	var hints types.PADataSequence
	var named types.ETypeInfo2
	_ = hints.Unmarshal(demand.EData) // without hints, the strongest type is tried
	for _, hint := range hints {
		if hint.PADataType == patype.PA_ETYPE_INFO2 {
			named, _ = hint.GetETypeInfo2()
		}
	}
	keyType := held[0]
	if at := slices.IndexFunc(named, func(e types.ETypeInfo2Entry) bool { return slices.Contains(held, e.EType) }); at >= 0 {
		keyType = named[at].EType
	}
	now, err := types.GetPAEncTSEncAsnMarshalled()
	if err != nil {
		return nil, err
	}
	sealed, err := crypto.GetEncryptedData(now, keyFor(table, who, keyType, 0).Entries[0].Key, keyusage.AS_REQ_PA_ENC_TIMESTAMP, 0)
	if err != nil {
		return nil, err
	}
	proof, err := sealed.Marshal()
	return types.PADataSequence{{PADataType: patype.PA_ENC_TIMESTAMP, PADataValue: proof}}, err
}

// exchange trades a ticket-granting ticket for one to service, following referrals to other realms (RFC 6806, 8).
func (c *Config) exchange(ctx context.Context, grant ticket, realm string, service types.PrincipalName) (ticket, error) {
	for range maxReferrals {
		request, err := messages.NewTGSReq(grant.owner.name, realm, c.parsed, grant.ticket, grant.key, service, false)
		if err != nil {
			return ticket{}, err
		}
		var reply messages.TGSRep
		data, err := c.ask(ctx, realm, &request)
		if err == nil {
			err = reply.Unmarshal(data)
		}
		if err == nil {
			err = reply.DecryptEncPart(grant.key)
		}
		if err != nil {
			return ticket{}, err
		}
		if ok, err := reply.Verify(c.parsed, request); !ok {
			return ticket{}, err
		}
		grant = ticket{grant.owner, reply.Ticket, reply.DecryptedEncPart.Key, reply.DecryptedEncPart.EndTime}
		name := reply.Ticket.SName
		if name.NameString[0] != "krbtgt" || name.Equal(service) {
			return grant, nil
		}
		realm = name.NameString[len(name.NameString)-1]
	}
	return ticket{}, fmt.Errorf("the KDCs refer to another realm more than %d times", maxReferrals)
}
