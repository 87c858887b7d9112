package transport

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/url"
	"slices"
	"strings"

	"kraftbridge/internal/base/hosts"
	"kraftbridge/internal/kafka/props"
)

// maxTokenReplyBytes bounds the header of a token endpoint's reply, and its body.
const maxTokenReplyBytes = 1 << 20

// oauthErrors are the codes of RFC 6749. Nothing else of a reply is shown, since it might repeat the secret.
var oauthErrors = []string{"invalid_request", "invalid_client", "invalid_grant", "unauthorized_client", "unsupported_grant_type", "invalid_scope"}

// tokenEndpoint gives tokens from a file, or by the client-credentials grant. It does without x/oauth2, which always
// URL-encodes the secret: Kafka does so only if told to, and a provider may take only one form.
type tokenEndpoint struct {
	from              setting // errors name it and not the URL, which may hold a secret
	url               *url.URL
	id, secret, scope string
	remedy            string          // for a refused request
	http              *http.Transport // unlike a Client, it follows no redirect and puts no URL in an error
}

func newTokenEndpoint(m mechanism) (e *tokenEndpoint, err error) {
	in := func(name string) setting {
		if own := m.own("sasl.oauthbearer." + name); own.isSet() {
			return own
		}
		return m.in("sasl.oauthbearer." + name)
	}
	e = &tokenEndpoint{from: in("token.endpoint.url")}
	const otherGrant = "only a client's secret is supported: remove this key and set one, or give a token's file: URL in %s"
	if class := in("jwt.retriever.class"); refuseCustom(class, oauthPackage+"DefaultJwtRetriever",
		oauthPackage+"ClientCredentialsJwtRetriever", oauthPackage+"FileJwtRetriever") != nil {
		return nil, class.errorf("%s gets tokens in another way, but "+otherGrant, class.quote(), e.from.key)
	}
	if e.url, err = url.Parse(e.from.value()); err == nil && e.isFile() {
		_, err = e.fetch(context.Background())
		return e, err
	}
	if err != nil || e.url.Host == "" || e.url.Scheme != "http" && e.url.Scheme != "https" {
		return nil, e.from.errorf("want the provider's http: or https: URL, or file:/PATH of a token")
	}
	for _, assertion := range []setting{in("assertion.file"), in("assertion.claim.iss")} {
		if assertion.value() != "" {
			return nil, assertion.errorf("it asks for a signed assertion, but "+otherGrant, e.from.key)
		}
	}

	options := props.FromMap(m.login.where, m.login.Options)
	either := func(name, option string) setting { // the keys of Kafka 4.1 win
		if key := in(name); key.isSet() {
			return key
		}
		return setting{options, option}
	}
	id, secret, scope := either("client.credentials.client.id", "clientId"), either("client.credentials.client.secret", "clientSecret"), either("scope", "scope")
	for _, needed := range []setting{id, secret} {
		if needed.value() == "" {
			return nil, needed.errorf("not set: give what the provider issued for this client")
		}
	}
	e.id, e.secret, e.scope = id.value(), secret.value(), scope.value()
	encoding := in("header.urlencode")
	e.remedy = fmt.Sprintf("check %s, %s and %s (%s), and %s", id.key, secret.key, scope.key, secret.p.Where(secret.key), encoding.key)
	encode, encodingErr := encoding.p.Bool(encoding.key, false)
	if encode {
		e.id, e.secret = url.QueryEscape(e.id), url.QueryEscape(e.secret)
	}
	return e, errors.Join(encodingErr, e.loadHTTP(options, m.in))
}

func (e *tokenEndpoint) isFile() bool { return e.url.Scheme == "file" && e.url.Path != "" }

// loadHTTP takes its stores from the login's options, and never from the keys for Kafka's listeners.
func (e *tokenEndpoint) loadHTTP(options *props.Props, in scope) error {
	timeout, _ := handshakeTimeout(in) // newDialer reports a bad one
	e.http = &http.Transport{DisableKeepAlives: true, MaxResponseHeaderBytes: maxTokenReplyBytes, TLSHandshakeTimeout: timeout,
		DialContext: func(ctx context.Context, _, address string) (net.Conn, error) {
			ctx, cancel := context.WithTimeout(ctx, timeout) // net/http lets a dial outlive its request
			defer cancel()
			return hosts.Dial(ctx, address)
		}}
	if e.url.Scheme != "https" {
		return nil
	}
	t, err := loadTLS(func(name string) setting {
		if name == "ssl.endpoint.identification.algorithm" {
			return setting{} // Java's HTTPS checks the host name whatever this says
		}
		return setting{options, name}
	})
	if err == nil {
		e.http.TLSClientConfig = t.client(e.url.Hostname())
	}
	return err
}

func (e *tokenEndpoint) fetch(ctx context.Context) (text string, err error) {
	if e.isFile() {
		var data []byte
		data, err = readFile(e.url.Path)
		text = string(data)
	} else {
		text, err = e.request(ctx)
	}
	if err != nil {
		return "", e.from.errorf("%w", err)
	}
	if text = strings.TrimSpace(text); !tokenText.MatchString(text) {
		return "", e.from.errorf("it gave no token: want an endpoint that answers with an access_token, or a file that holds only a token")
	}
	return text, nil
}

func (e *tokenEndpoint) request(ctx context.Context) (string, error) {
	form := url.Values{"grant_type": {"client_credentials"}}
	if e.scope != "" {
		form.Set("scope", e.scope)
	}
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, e.url.String(), strings.NewReader(form.Encode()))
	if err != nil {
		return "", errors.New("the URL is not valid")
	}
	request.Header = http.Header{"Accept": {"application/json"}, "Content-Type": {"application/x-www-form-urlencoded"}}
	request.SetBasicAuth(e.id, e.secret)
	response, err := e.http.RoundTrip(request)
	if err != nil {
		return "", fmt.Errorf("no reply from %s: %w: check the URL, and for https the ssl.* options of the JAAS entry", e.url.Host, err)
	}
	defer response.Body.Close()
	body, err := io.ReadAll(io.LimitReader(response.Body, maxTokenReplyBytes+1))
	if len(body) > maxTokenReplyBytes {
		err = fmt.Errorf("it is larger than %d bytes: check the URL", maxTokenReplyBytes)
	}
	if err != nil {
		return "", fmt.Errorf("reading the reply of %s: %w", e.url.Host, err)
	}
	var reply struct {
		AccessToken string `json:"access_token"`
		IDToken     string `json:"id_token"`
		Error       string `json:"error"`
	}
	_ = json.Unmarshal(body, &reply) // anything else holds no token
	answer := fmt.Sprintf("%s answered HTTP %d", e.url.Host, response.StatusCode)
	if slices.Contains(oauthErrors, reply.Error) {
		answer += " " + reply.Error
	}
	switch response.StatusCode {
	case http.StatusOK, http.StatusCreated:
		return cmp.Or(reply.AccessToken, reply.IDToken), nil
	case http.StatusBadRequest, http.StatusUnauthorized, http.StatusForbidden:
		return "", fmt.Errorf("%s: %s", answer, e.remedy)
	}
	return "", fmt.Errorf("%s: check that the provider is up, and that this is its token endpoint and no redirect to it", answer)
}
