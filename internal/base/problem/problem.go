// Package problem has the one form in which anything says what is wrong: where, why, and what to do.
package problem

import (
	"cmp"
	"fmt"
	"strings"
)

// Severity says whether a problem stops a migration.
type Severity string

// The severities. A problem that fails a check has none.
const (
	Blocker Severity = "blocker"
	Warning Severity = "warning"
	Info    Severity = "info"
)

// Problem holds no secret. Programs go by its Code, which stays the same from release to release.
type Problem struct {
	Code     string   `json:"code,omitempty"`
	Severity Severity `json:"severity,omitempty"`
	// Its place is a Subject, such as a broker, or the Path of a znode or a file.
	Subject string `json:"subject,omitempty"`
	Path    string `json:"path,omitempty"`
	Message string `json:"message"`
	Remedy  string `json:"remedy"`
}

// Of returns a problem of a subject.
func Of(subject, message, remedy string) Problem {
	return Problem{Subject: subject, Message: message, Remedy: remedy}
}

// OfBroker returns a problem of a broker.
func OfBroker(id int32, message, remedy string) Problem {
	return Of(fmt.Sprint("broker ", id), message, remedy)
}

// OfNode returns a problem of a node.
func OfNode(id int32, message, remedy string) Problem {
	return Of(fmt.Sprint("node ", id), message, remedy)
}

func (p Problem) String() string { return cmp.Or(p.Subject, p.Path) + ": " + p.Message }

// Sentence puts the problem and its remedy on one line.
func (p Problem) Sentence() string {
	switch {
	case p.Remedy == "":
		return p.String()
	case strings.HasSuffix(p.Message, "."):
		return p.String() + " " + p.Remedy
	}
	return p.String() + "; " + p.Remedy
}

// Sentences gives a line for each.
func Sentences(problems []Problem) (lines []string) {
	for _, p := range problems {
		lines = append(lines, p.Sentence())
	}
	return lines
}

// Summary names the first and counts the rest.
func Summary(problems []Problem) string {
	switch len(problems) {
	case 0:
		return "a check could not be run"
	case 1:
		return problems[0].String()
	}
	return fmt.Sprintf("%s (and %d more)", problems[0], len(problems)-1)
}
