package kerberos

import (
	"context"
	"fmt"
	"strings"
	"sync"
	"time"

	"github.com/jcmturner/gokrb5/v8/client"
	"github.com/jcmturner/gokrb5/v8/credentials"
	"github.com/jcmturner/gokrb5/v8/gssapi"
	"github.com/jcmturner/gokrb5/v8/iana/nametype"
	"github.com/jcmturner/gokrb5/v8/messages"
	"github.com/jcmturner/gokrb5/v8/spnego"
	"github.com/jcmturner/gokrb5/v8/types"
)

// expiryMargin is how long before its end a ticket is replaced.
const expiryMargin = 5 * time.Minute

// Client logs in from a keytab or from a ticket cache. It runs nothing in the
// background: when it lacks a service ticket it reads its file anew and asks the KDC.
type Client struct {
	config        *Config
	self          principal // with a keytab
	keytab, cache string    // exactly one is set

	mu sync.Mutex
	// tickets holds, by service, a ticket that the service last accepted. One in
	// use is taken out, so that a refused ticket is not tried again.
	tickets map[string]ticket
}

type ticket struct {
	owner  principal
	ticket messages.Ticket
	key    types.EncryptionKey
	end    time.Time
}

// FromKeytab checks that the keytab holds a key for name.
func FromKeytab(config *Config, name, keytab string) (*Client, error) {
	c := &Client{config: config, self: parsePrincipal(name, config.DefaultRealm()), keytab: keytab, tickets: map[string]ticket{}}
	_, err := loadKeytab(keytab, c.self)
	return c, err
}

// FromCache checks that the file holds a ticket-granting ticket, as kinit leaves one.
func FromCache(config *Config, path string) (*Client, error) {
	c := &Client{config: config, cache: path, tickets: map[string]ticket{}}
	_, err := c.cachedGrant()
	return c, err
}

// Start returns the first token for a service, NAME/HOST with an optional
// @REALM, and the function that turns the service's reply into the last token.
func (c *Client) Start(ctx context.Context, service string) (first []byte, finish func([]byte) ([]byte, error), err error) {
	t, err := c.take(ctx, service)
	if err != nil {
		return nil, nil, fmt.Errorf("no Kerberos ticket for %s: %w", service, err)
	}
	token, err := spnego.NewKRB5TokenAPREQ(c.library(t.owner), t.ticket, t.key, []int{gssapi.ContextFlagInteg}, nil)
	if err != nil {
		return nil, nil, err
	}
	if first, err = token.Marshal(); err != nil {
		return nil, nil, err
	}
	if err := token.APReq.DecryptAuthenticator(t.key); err != nil { // the library keeps its sequence number nowhere else
		return nil, nil, err
	}
	security := securityContext{key: t.key, sequence: uint64(token.APReq.Authenticator.SeqNumber)}
	return first, func(reply []byte) ([]byte, error) {
		if _, err := security.receiveNoLayer(acceptor, reply); err != nil {
			return nil, err
		}
		c.mu.Lock()
		defer c.mu.Unlock()
		c.tickets[service] = t
		return security.sendNoLayer(initiator)
	}, nil
}

func (c *Client) take(ctx context.Context, service string) (ticket, error) {
	c.mu.Lock()
	t := c.tickets[service]
	delete(c.tickets, service)
	c.mu.Unlock()
	if time.Until(t.end) > expiryMargin {
		return t, nil
	}
	return c.fetch(ctx, service)
}

func (c *Client) library(who principal) *client.Client {
	return client.NewWithPassword(who.name.PrincipalNameString(), who.realm, "", c.config.parsed)
}

func (c *Client) fetch(ctx context.Context, service string) (t ticket, err error) {
	defer recoverAs(&err, "the KDC's reply is malformed")
	if c.keytab != "" {
		t, err = c.login(ctx)
	} else {
		t, err = c.cachedGrant()
	}
	if err != nil {
		return t, err
	}
	name, _, _ := strings.Cut(service, "@")
	_, host, _ := strings.Cut(name, "/")
	target := parsePrincipal(service, c.config.parsed.ResolveRealm(host))
	realm := t.owner.realm
	if target.realm != "" && target.realm != realm {
		if t, err = c.config.exchange(ctx, t, realm, grantingService(target.realm)); err != nil {
			return t, err
		}
		realm = target.realm
	}
	return c.config.exchange(ctx, t, realm, target.name)
}

func grantingService(realm string) types.PrincipalName {
	return types.NewPrincipalName(nametype.KRB_NT_SRV_INST, "krbtgt/"+realm)
}

func (c *Client) login(ctx context.Context) (ticket, error) {
	table, err := loadKeytab(c.keytab, c.self)
	if err != nil {
		return ticket{}, err
	}
	t, err := c.config.login(ctx, c.self, table)
	if err != nil {
		err = fmt.Errorf("%s cannot log in with keytab %s: %w", c.self, c.keytab, err)
	}
	return t, err
}

func (c *Client) cachedGrant() (t ticket, err error) {
	defer recoverAs(&err, c.cache+" is not a ticket cache")
	cache, err := credentials.LoadCCache(c.cache)
	if err != nil {
		return t, fmt.Errorf("%w: run kinit with a FILE: cache", err)
	}
	t.owner = principal{cache.GetClientPrincipalName(), cache.GetClientRealm()}
	entry, ok := cache.GetEntry(grantingService(t.owner.realm))
	if !ok || time.Now().After(entry.EndTime) {
		return t, fmt.Errorf("ticket cache %s holds no valid ticket: run kinit", c.cache)
	}
	t.key, t.end = entry.Key, entry.EndTime
	return t, t.ticket.Unmarshal(entry.Ticket)
}
