package testenv

import (
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestClassListsOfKilledAndNewerJVMsMerge(t *testing.T) {
	killed := "java/lang/Object\nkafka/Kafka\nkafka/serv"
	newer := "java/lang/Object id: 0\nscala/Option id: 1\nPlugin id: 2 super: 0 source: /plugin.jar\n"
	assert.Equal(t, []string{"java/lang/Object\n", "kafka/Kafka\n", "scala/Option\n"}, mergeClassLists([]string{killed, newer}))
}
