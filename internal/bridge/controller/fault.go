package controller

import (
	"fmt"
	"math"

	"github.com/twmb/franz-go/pkg/kerr"
)

// fault is an error as a reply carries it. A nil fault is success.
type fault struct {
	err     *kerr.Error
	message string
}

// maxMessageRunes keeps a message that quotes a request within a reply's string.
const maxMessageRunes = 2000

func fail(err *kerr.Error, format string, args ...any) *fault {
	return &fault{err, fmt.Sprintf("%.*s", maxMessageRunes, fmt.Sprintf(format, args...))}
}

func (f *fault) code() int16 {
	if f == nil {
		return 0
	}
	return f.err.Code
}

func (f *fault) text() *string {
	if f == nil {
		return nil
	}
	return &f.message
}

func unknownTopic(name string) *fault {
	return fail(kerr.UnknownTopicOrPartition, "Topic %.300q does not exist.", name)
}

// maxStringBytes is the longest string that Kafka reads from a record.
const maxStringBytes = math.MaxInt16

// checkLengths refuses strings that would make a record unreadable.
func checkLengths(code *kerr.Error, what string, texts ...string) *fault {
	for _, text := range texts {
		if len(text) > maxStringBytes {
			return fail(code, "%s has %d bytes, and a metadata record holds at most %d.", what, len(text), maxStringBytes)
		}
	}
	return nil
}
