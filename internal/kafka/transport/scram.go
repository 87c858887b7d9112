package transport

import (
	"cmp"
	"crypto/hmac"
	"crypto/rand"
	"crypto/sha512"
	"encoding/base64"
	"errors"
	"fmt"
	"net"
	"slices"
	"strings"
	"time"

	"github.com/xdg-go/scram"

	"kraftbridge/metadata"
)

// scramIterations is the least that Kafka accepts, and what it uses for tokens.
const scramIterations = 4096

// scramServer checks SCRAM logins against the metadata log.
type scramServer struct {
	mechanism   metadata.Mechanism
	hash        scram.HashGeneratorFcn
	image       func() *metadata.Image // never gives nil
	own         login
	tokenSecret string
}

func newScramServer(m mechanism, image func() *metadata.Image) *scramServer {
	s := &scramServer{mechanism: metadata.ScramSHA256, hash: scram.SHA256, image: metadata.Empty, own: m.login}
	if m.name == scramSHA512 {
		s.mechanism, s.hash = metadata.ScramSHA512, scram.SHA512
	}
	if image != nil {
		s.image = func() *metadata.Image { return cmp.Or(image(), metadata.Empty()) }
	}
	s.tokenSecret = m.in("delegation.token.secret.key").or(m.in("delegation.token.master.key").value())
	return s
}

func (s *scramServer) begin(net.IP) step {
	var (
		conversation *scram.ServerConversation
		who          identity
		unknown      error
	)
	return func(token []byte) ([]byte, *identity, error) {
		if conversation == nil {
			lookup := s.lookUpUser
			if slices.Contains(strings.Split(string(token), ","), "tokenauth=true") {
				lookup = s.lookUpToken
			}
			server, err := s.hash.NewServer(func(name string) (stored scram.StoredCredentials, _ error) {
				stored, who, unknown = lookup(name)
				return stored, unknown
			})
			if err != nil {
				return nil, nil, err
			}
			conversation = server.NewConversation()
		}
		reply, err := conversation.Step(string(token))
		name, actAs := conversation.Username(), conversation.AuthzID()
		switch { // the library's own errors quote the client's message
		case unknown != nil:
			return nil, nil, unknown
		case reply == scram.ErrInvalidProof:
			return nil, nil, fmt.Errorf("user %q gave a wrong password: correct its sasl.jaas.config", name)
		case err != nil:
			return nil, nil, errors.New("its token is malformed")
		case actAs != "" && actAs != name:
			return nil, nil, fmt.Errorf("user %q may not act as another", name)
		case conversation.Valid():
			return []byte(reply), &who, nil
		}
		return []byte(reply), nil, nil
	}
}

// lookUpUser knows this node's own login for as long as the log holds no
// credential at all. Otherwise nodes could never form the quorum that copies them.
func (s *scramServer) lookUpUser(name string) (scram.StoredCredentials, identity, error) {
	who, image := identity{principal: user(name)}, s.image()
	if !hasCredentials(image) {
		if own, password, err := s.own.password(); err == nil && own == name {
			stored, err := s.derive(password)
			return stored, who, err
		}
		return scram.StoredCredentials{}, who, fmt.Errorf(
			"the metadata log holds no SCRAM credential yet, and user %.100q is not this node's own (%s)", name, s.own.where)
	}
	record := image.Credential(name, s.mechanism)
	if record == nil || record.Iterations < scramIterations {
		return scram.StoredCredentials{}, who, fmt.Errorf(
			"user %.100q has no %s credential: create one with kafka-configs, or correct its sasl.jaas.config", name, s.mechanism)
	}
	return scram.StoredCredentials{
		KeyFactors: scram.KeyFactors{Salt: string(record.Salt), Iters: int(record.Iterations)},
		StoredKey:  record.StoredKey, ServerKey: record.ServerKey,
	}, who, nil
}

func hasCredentials(image *metadata.Image) bool {
	for range image.Credentials() {
		return true
	}
	return false
}

// lookUpToken recomputes a delegation token's password, which is stored nowhere.
func (s *scramServer) lookUpToken(id string) (scram.StoredCredentials, identity, error) {
	if s.tokenSecret == "" {
		return scram.StoredCredentials{}, identity{}, errors.New("it offers a delegation token, but delegation.token.secret.key is not set")
	}
	token := s.image().Token(id)
	if token == nil || token.ExpirationTimestamp < time.Now().UnixMilli() {
		return scram.StoredCredentials{}, identity{}, fmt.Errorf("delegation token %.100q is unknown or has expired", id)
	}
	mac := hmac.New(sha512.New, []byte(s.tokenSecret))
	mac.Write([]byte(id))
	stored, err := s.derive(base64.StdEncoding.EncodeToString(mac.Sum(nil)))
	_, owner, _ := strings.Cut(token.Owner, ":")
	return stored, identity{Principal{Type: "User", Name: owner, Token: true}, time.UnixMilli(token.ExpirationTimestamp)}, err
}

// derive leaves the password as it is: Kafka does not apply SASLprep.
func (s *scramServer) derive(password string) (scram.StoredCredentials, error) {
	client, err := s.hash.NewClientUnprepped("", password, "")
	if err != nil {
		return scram.StoredCredentials{}, err
	}
	return client.GetStoredCredentialsWithError(scram.KeyFactors{Salt: rand.Text(), Iters: scramIterations})
}
