package verify

import (
	"fmt"
	"testing"

	"github.com/stretchr/testify/require"

	"kraftbridge/metadata"
)

func TestOnlyValuesKnownToBeHarmlessAreShown(t *testing.T) {
	var records []metadata.Record
	for key, value := range map[string]string{"exporter.endpoint": "https://u:hunter2@host", "vendor.license": "hunter2", "log.cleaner.threads": "17"} {
		records = append(records, &metadata.ConfigRecord{ResourceType: metadata.ConfigBroker, Name: key, Value: &value})
	}
	image, err := metadata.Replay(records...)
	require.NoError(t, err)
	differences := AgainstZooKeeper(image, metadata.Empty(), nil)
	require.Len(t, differences, 3)
	require.NotContains(t, fmt.Sprint(differences), "hunter2")
	require.Contains(t, fmt.Sprint(differences), "17")
}
