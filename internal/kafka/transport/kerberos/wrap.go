package kerberos

import (
	"errors"
	"fmt"
	"slices"

	"github.com/jcmturner/gokrb5/v8/crypto"
	"github.com/jcmturner/gokrb5/v8/gssapi"
	"github.com/jcmturner/gokrb5/v8/iana/keyusage"
	"github.com/jcmturner/gokrb5/v8/types"
)

// noLayer is the offer and the choice of no security layer: a bit, then a buffer size of 0.
var noLayer = []byte{1, 0, 0, 0}

// side is one end of a security context.
type side struct {
	flags byte
	usage uint32
}

var (
	initiator = side{0, keyusage.GSSAPI_INITIATOR_SEAL}
	acceptor  = side{1, keyusage.GSSAPI_ACCEPTOR_SEAL}
)

// securityContext signs the two messages that end the exchange (RFC 4121).
type securityContext struct {
	key      types.EncryptionKey
	sequence uint64
}

// sendNoLayer is from's signed statement that it wants no security layer.
func (c securityContext) sendNoLayer(from side) ([]byte, error) {
	keyType, err := crypto.GetEtype(c.key.KeyType)
	if err != nil || !slices.Contains(aesTypes, c.key.KeyType) {
		return nil, fmt.Errorf("the session key has encryption type %d: enable AES for the principal", c.key.KeyType)
	}
	token := gssapi.WrapToken{Flags: from.flags, EC: uint16(keyType.GetHMACBitLength() / 8), SndSeqNum: c.sequence, Payload: noLayer}
	if err := token.SetCheckSum(c.key, from.usage); err != nil {
		return nil, err
	}
	return token.Marshal()
}

// receiveNoLayer checks from's statement and returns what follows it: the name that a client asks to act as.
func (c securityContext) receiveNoLayer(from side, data []byte) (string, error) {
	var token gssapi.WrapToken
	if token.Unmarshal(data, from == acceptor) != nil || len(token.Payload) < len(noLayer) {
		return "", errors.New("the peer's GSSAPI token is malformed")
	}
	if valid, _ := token.Verify(c.key, from.usage); !valid {
		return "", errors.New("the peer does not hold the Kerberos session key")
	}
	if token.Payload[0]&noLayer[0] == 0 {
		return "", errors.New("the peer insists on a GSSAPI security layer, which is not supported")
	}
	return string(token.Payload[len(noLayer):]), nil
}
