package plan

import (
	"maps"
	"net/url"
	"slices"
	"strconv"
	"strings"

	"kraftbridge/internal/base/problem"
	"kraftbridge/internal/kafka/config"
	"kraftbridge/internal/kafka/props"
	"kraftbridge/internal/kafka/release"
	"kraftbridge/internal/zk/znode"
	"kraftbridge/metadata"
	"kraftbridge/zkreader"
)

var (
	fileValueRefused = blocker("file-value-refused", "A value in a broker's file is outside the target's range.",
		"Choose a value that the release accepts.")
	javaOption = blocker("java-option-needed", "The target refuses an OAuth URL or file, or a login module, without a Java option.",
		"Add it to KAFKA_OPTS wherever the new release will start, on brokers and controllers. Then waive this finding: no file shows a server's Java options.")
	tokenAudience = blocker("token-audience", "Kafka 4.4 does not start its token validator without an expected audience.",
		"Set sasl.oauthbearer.expected.audience to what the clients' tokens have in \"aud\". If they have none, set "+config.AllowUnverified+
			"audience=true, which also lets in tokens that were made for other services.")
	rangeACL = blocker("acl-host-range", "An ACL's host has a `/`. It matches nobody today, and a range of addresses on 4.4.",
		"Delete the ACL, or waive this finding if it should apply to the whole range.")
)

// Refusals finds all that [Assess] holds against release to in one broker's file and, unless image is nil, in the
// cluster's settings, ACLs and topics. A command that makes that broker's next file must [Enforce] them.
func Refusals(to release.Release, cutover bool, image *metadata.Image, file *props.Props, id int32) []problem.Problem {
	if image == nil {
		image = metadata.Empty()
	}
	a := &assessment{Facts: &Facts{To: to, Cutover: cutover, View: &zkreader.View{Image: image}, Brokers: []BrokerSettings{{Props: file, ID: id}}}}
	a.checkTopicSettings()
	a.checkDynamicSettings()
	a.checkTarget()
	a.checkEdition()
	return append(a.findings, Defects(to, image, a.Brokers...)...)
}

// checkTarget finds what the target would refuse or read otherwise, and config cannot mend.
func (a *assessment) checkTarget() {
	a.checkFileValues()
	a.checkJavaOptions()
	a.checkAudiences()
	a.checkACLHosts()
}

func (a *assessment) checkFileValues() {
	refused, why := places{}, map[string]error{}
	for _, b := range a.static() {
		for _, key := range b.Keys() {
			value, keep := config.Fit(key, b.String(key, ""), a.To)
			if err := config.Refuses(key, value, a.To); err != nil && keep && !props.HasReference(value) {
				refused.note(b.Props, key)
				why[key] = err
			}
		}
	}
	refused.each(func(key, where string) { a.add(fileValueRefused, key, "%v. It is set in %s.", why[key], where) })
}

// settingsEverywhere returns each broker's static settings, and each set of dynamic ones.
func (a *assessment) settingsEverywhere() (all []*props.Props) {
	for _, b := range a.static() {
		all = append(all, b.Props)
	}
	for resource := range a.View.Image.ConfigResources() {
		if resource.Type == metadata.ConfigBroker {
			all = append(all, a.dynamic(resource.Name))
		}
	}
	return all
}

// barredModules are the login modules that every target refuses by default.
var barredModules = []string{"com.sun.security.auth.module.JndiLoginModule", "com.sun.security.auth.module.LdapLoginModule"}

func (a *assessment) checkJavaOptions() {
	sources := a.settingsEverywhere()
	// having visits each value of some keys, and returns the keys as they are spelt.
	having := func(suffixes []string, counts func(value string) bool) []string {
		found := map[string]bool{}
		for _, p := range sources {
			for _, key := range p.Keys() {
				if slices.ContainsFunc(suffixes, func(s string) bool { return strings.HasSuffix(key, s) }) && p.String(key, "") != "" && counts(p.String(key, "")) {
					found[key] = true
				}
			}
		}
		return slices.Sorted(maps.Keys(found))
	}
	for _, list := range a.To.AllowLists() {
		values := map[string]bool{}
		keys := having(list.Keys, func(value string) bool {
			values[withoutSecrets(value)] = true
			return true
		})
		if len(keys) > 0 {
			a.add(javaOption, list.Option, "With %s, Kafka %s starts only if it has the Java option -D%s=%s",
				some(keys), a.To, list.Option, strings.Join(slices.Sorted(maps.Keys(values)), ","))
		}
	}
	barred := slices.Clone(barredModules)
	keys := having([]string{"sasl.jaas.config"}, func(value string) bool {
		uses := func(module string) bool { return strings.Contains(value, module) }
		barred = slices.DeleteFunc(barred, uses)
		return slices.ContainsFunc(barredModules, uses)
	})
	if len(keys) > 0 {
		const option = "org.apache.kafka.disallowed.login.modules"
		a.add(javaOption, option, "With the login module in %s, Kafka %s starts only if it has the Java option -D%s=%s", some(keys), a.To, option, strings.Join(barred, ","))
	}
}

// withoutSecrets masks the parts of a URL that may hold one.
func withoutSecrets(text string) string {
	u, err := url.Parse(text)
	switch {
	case !strings.ContainsAny(text, "@?"):
		return text
	case err != nil:
		return props.Masked
	}
	return u.Scheme + "://" + u.Host + u.Path + " (in full, as the key has it)"
}

func (a *assessment) checkAudiences() {
	missing := places{}
	for _, b := range a.static() {
		for _, prefix := range config.Unverified(b.With(a.dynamic(strconv.Itoa(int(b.ID)))), "audience", a.To) {
			missing.note(b.Props, prefix+"oauthbearer.sasl.server.callback.handler.class")
		}
	}
	missing.each(func(key, where string) {
		a.add(tokenAudience, key, "Kafka %s does not start the token validator in %s without an expected audience.", a.To, where)
	})
}

func (a *assessment) checkACLHosts() {
	for acl := range a.View.Image.ACLs() {
		if a.To.Has(release.HostRanges) && strings.Contains(acl.Host, "/") {
			resource := metadata.ResourcePattern{Type: acl.ResourceType, Name: acl.ResourceName, Pattern: acl.PatternType}
			a.add(rangeACL, znode.ACLPath(resource), "An ACL of %.100q has the host %.100q, which matches no client today. Kafka %s reads it as a range of addresses, and applies it.",
				acl.Principal, acl.Host, a.To)
		}
	}
}
