package agent

import (
	"errors"
	"os"
	"regexp"
	"slices"
	"strings"

	"kraftbridge/internal/kafka/props"
	"kraftbridge/internal/ops/plan"
	"kraftbridge/internal/ops/stepconfig"
)

// Node makes a node's file from the broker's, as "migrator config controller" does.
type Node struct {
	stepconfig.Node
	Waivers string
	// Operator is admitted on the controller listener, unless it is zero.
	Operator stepconfig.Login
	// Settings is a properties file that is laid over the result.
	Settings []byte
}

func (n *Node) make(broker *props.Document) (a Answer, err error) {
	waivers, err := plan.ParseWaivers("waivers", n.Waivers)
	if err != nil {
		return a, err
	}
	settings, err := props.Parse("controller.settings", n.Settings)
	if err != nil {
		return a, err
	}
	r, err := plan.MakeController(stepconfig.FileBeforeKRaft(broker), n.Node, waivers)
	if r == nil {
		return a, err
	}
	for _, key := range settings.Keys() {
		r.File.Set(key, settings.Unresolved().String(key, ""))
	}
	// A blocker is the plan's to report, which needs the file for that.
	if a.Problems, _ = errors.AsType[plan.Blockers](err); a.Problems != nil {
		err = nil
	}
	if n.Operator.User != "" && err == nil {
		err = n.Operator.Admit(r.File, n.ListenerName)
	}
	a.File, a.Env = r.File.Bytes(), nodeEnv(r.File.Bytes(), ParseEnv(os.Environ()))
	if plugins := os.Getenv("CLASSPATH"); n.Apache && plugins != "" {
		a.Env["CLASSPATH"] = plugins
	}
	return a, err
}

var variableReference = regexp.MustCompile(`\$\{[^}:]*:([^}:]+)\}`)

// nodeEnv takes the variables that a node's file refers to, and of KAFKA_OPTS what cannot take one of the broker's ports.
func nodeEnv(file []byte, broker map[string]string) map[string]string {
	env := map[string]string{}
	for _, match := range variableReference.FindAllSubmatch(file, -1) {
		if value, set := broker[string(match[1])]; set {
			env[string(match[1])] = value
		}
	}
	options := slices.DeleteFunc(strings.Fields(broker["KAFKA_OPTS"]), func(option string) bool {
		return !strings.HasPrefix(option, "-D") || strings.HasPrefix(option, "-Dcom.sun.management.")
	})
	if len(options) > 0 {
		env["KAFKA_OPTS"] = strings.Join(options, " ")
	}
	return env
}
