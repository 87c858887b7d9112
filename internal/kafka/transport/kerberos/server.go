package kerberos

import (
	"errors"
	"fmt"
	"net"

	"github.com/jcmturner/gokrb5/v8/iana/flags"
	"github.com/jcmturner/gokrb5/v8/service"
	"github.com/jcmturner/gokrb5/v8/spnego"
	"github.com/jcmturner/gokrb5/v8/types"
)

// Server checks tickets for one service principal. It never contacts the KDC.
type Server struct {
	config *Config
	self   principal
	keytab string
}

// NewServer checks that the keytab holds a key for name.
func NewServer(config *Config, name, keytab string) (*Server, error) {
	s := &Server{config: config, self: parsePrincipal(name, config.DefaultRealm()), keytab: keytab}
	_, err := loadKeytab(keytab, s.self)
	return s, err
}

// Accepted is a client whose ticket is good. It is authenticated once Finish succeeds.
type Accepted struct {
	Components []string
	Realm      string
	context    securityContext
}

// Accept checks a client's first token and returns the reply.
func (s *Server) Accept(token []byte, from net.IP) (_ *Accepted, reply []byte, err error) {
	defer recoverAs(&err, "its Kerberos token is malformed")
	var first spnego.KRB5Token
	if first.Unmarshal(token) != nil || !first.IsAPReq() {
		return nil, nil, errors.New("its Kerberos token is malformed")
	}
	request := &first.APReq
	if target := (principal{request.Ticket.SName, request.Ticket.Realm}); target.String() != s.self.String() {
		return nil, nil, fmt.Errorf("its ticket is for %.200q, but this node is %s", target, s.self)
	}
	if types.IsFlagSet(&request.APOptions, flags.APOptionMutualRequired) {
		return nil, nil, errors.New("it asks for mutual Kerberos authentication, which Kafka's own clients do not, and which is not supported")
	}
	table, err := loadKeytab(s.keytab, s.self)
	if err != nil {
		return nil, nil, err
	}
	table = keyFor(table, s.self, request.Ticket.EncPart.EType, request.Ticket.EncPart.KVNO)
	valid, _, err := service.VerifyAPREQ(request, service.NewSettings(table, service.DecodePAC(false),
		service.MaxClockSkew(s.config.parsed.LibDefaults.Clockskew), service.ClientAddress(types.HostAddressFromNetIP(from))))
	if err != nil || !valid {
		return nil, nil, fmt.Errorf("its ticket does not pass with keytab %s: %w", s.keytab, err)
	}
	// The name comes from the ticket: the client writes the authenticator's realm itself.
	ticket := request.Ticket.DecryptedEncPart
	accepted := &Accepted{
		Components: ticket.CName.NameString, Realm: ticket.CRealm,
		context: securityContext{key: ticket.Key, sequence: uint64(uint32(request.Authenticator.SeqNumber))},
	}
	if subkey := request.Authenticator.SubKey; len(subkey.KeyValue) > 0 {
		accepted.context.key = subkey
	}
	reply, err = accepted.context.sendNoLayer(acceptor)
	return accepted, reply, err
}

// Finish checks the client's second and last token.
func (a *Accepted) Finish(token []byte) (err error) {
	defer recoverAs(&err, "its GSSAPI token is malformed")
	actAs, err := a.context.receiveNoLayer(initiator, token)
	self := principal{types.PrincipalName{NameString: a.Components}, a.Realm}
	if err == nil && actAs != "" && actAs != self.String() {
		err = fmt.Errorf("%s may not act as %.200q", self, actAs)
	}
	return err
}
