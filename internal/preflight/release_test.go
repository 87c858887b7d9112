package preflight_test

import (
	"slices"
	"testing"

	"github.com/stretchr/testify/require"

	"kraftbridge/internal/serverconfig"
)

// always holds what the clean sample raises on its way to Kafka 4.
var always = []string{"kafka4-old-clients", "setting-removed", "authorizer-replaced", "kafka4-java", "kafka4-logging", "kafka4-timestamps"}

// releaseTriggers raise the findings that depend on the target release.
var releaseTriggers = []trigger{
	{"transaction-defect", "--to", scene{to: serverconfig.Kafka43}},
}

func TestTheTransactionDefectBeginsAt43OnBothRoutesWithOrWithoutTransactions(t *testing.T) {
	for to, want := range map[serverconfig.Release]bool{serverconfig.Kafka42: false, serverconfig.Kafka43: true, serverconfig.Kafka44: true} {
		for _, s := range []scene{{}, {cutover: true}, at("/brokers/topics/__transaction_state", gone)} {
			s.to = to
			require.Equal(t, want, slices.Contains(codes(s.plan(t)), "transaction-defect"), "to %s, cutover %t", to, s.cutover)
		}
	}
}
