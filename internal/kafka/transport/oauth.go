package transport

import (
	"context"
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	"github.com/twmb/franz-go/pkg/sasl/oauth"
	"golang.org/x/sync/semaphore"
)

const (
	securityPackage = "org.apache.kafka.common.security."
	oauthPackage    = securityPackage + "oauthbearer."
	oauthHandler    = oauthPackage + "OAuthBearerLoginCallbackHandler"

	// keepTokenPercent of its lifetime, a token is used again, as in Kafka's clients. It is less than
	// renewAtPercent, so that a connection which logs in again does so with a new token.
	keepTokenPercent = 80
)

// What Kafka's servers can parse.
var (
	tokenText     = regexp.MustCompile(`^[\w~+/.-]+=*$`)
	extensionName = regexp.MustCompile(`^[A-Za-z]+$`)
	extensionText = regexp.MustCompile(`^[ -~\t\r\n]+$`)
)

// oauthLogin does what Kafka's OAuthBearerLoginCallbackHandler does.
type oauthLogin struct {
	endpoint   *tokenEndpoint
	extensions map[string]string
	fetching   *semaphore.Weighted // so that many dials at once ask for one token
	latest     atomic.Pointer[bearerToken]
}

type bearerToken struct {
	text           string
	expires, stale time.Time // zero if it does not say
}

func newOAuthLogin(m mechanism) (*oauthLogin, error) {
	handler := m.own("sasl.login.callback.handler.class")
	if handler.value() == "" {
		return nil, handler.errorf("not set, which asks for Kafka's unsigned test tokens: set it to %s", oauthHandler)
	}
	if !slices.Contains([]string{oauthHandler, oauthPackage + "secured.OAuthBearerLoginCallbackHandler"}, handler.value()) {
		return nil, handler.errorf("%s is Java code that the bridge cannot run: use %s, with a client's secret or a token in a file",
			handler.quote(), oauthHandler)
	}
	o := &oauthLogin{extensions: map[string]string{}, fetching: semaphore.NewWeighted(1)}
	for option, value := range m.login.Options {
		if name, ok := strings.CutPrefix(option, "extension_"); ok {
			if name == "auth" || !extensionName.MatchString(name) || !extensionText.MatchString(value) {
				return nil, m.login.errorf("option %.60q is not valid: want a name of letters other than auth, and a value in ASCII", option)
			}
			o.extensions[name] = value
		}
	}
	var err error
	o.endpoint, err = newTokenEndpoint(m)
	return o, err
}

func (o *oauthLogin) auth(ctx context.Context) (oauth.Auth, error) {
	if err := o.fetching.Acquire(ctx, 1); err != nil {
		return oauth.Auth{}, o.endpoint.from.errorf("no token in time: %w", err)
	}
	defer o.fetching.Release(1)
	t := o.latest.Load()
	if t == nil || o.endpoint.isFile() || time.Now().After(t.stale) {
		text, err := o.endpoint.fetch(ctx)
		if err != nil {
			return oauth.Auth{}, err
		}
		t = newToken(text)
		o.latest.Store(t)
	}
	return oauth.Auth{Token: t.text, Extensions: o.extensions}, nil
}

// newToken goes by a JWT's own expiry, as Kafka does, and leaves it to the server to judge the token.
func newToken(text string) *bearerToken {
	t := &bearerToken{text: text}
	if parts := strings.Split(text, "."); len(parts) == 3 {
		var claims struct{ Exp float64 }
		if payload, _ := base64.RawURLEncoding.DecodeString(strings.TrimRight(parts[1], "=")); json.Unmarshal(payload, &claims) == nil && claims.Exp > 0 {
			t.expires = time.Unix(int64(claims.Exp), 0)
			t.stale = time.Now().Add(time.Until(t.expires) / 100 * keepTokenPercent)
		}
	}
	return t
}

// explain adds the remedy to a server's refusal, which gives no cause, and has the next login get a new token.
func (o *oauthLogin) explain(err error) error {
	r, refused := errors.AsType[refusal](err)
	if !refused {
		return err
	}
	t := o.latest.Load()
	o.latest.CompareAndSwap(t, &bearerToken{text: t.text, expires: t.expires})
	if said := r.reply.ErrorMessage; said != nil {
		*said = strings.ReplaceAll(*said, t.text, "TOKEN")
	}
	if !t.expires.IsZero() && time.Now().After(t.expires) {
		return fmt.Errorf("%w: the token from %s expired at %s: renew it, or correct the clock", r, o.endpoint.from.key, t.expires.UTC().Format(time.RFC3339))
	}
	return fmt.Errorf("%w: check that the peer accepts the issuer, audience and scope of the token from %s; its log has the cause", r, o.endpoint.from.key)
}
