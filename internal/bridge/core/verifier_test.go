package core

import (
	"testing"
	"time"

	"kraftbridge/metadata"
)

func TestABurstOfSuspectsWaitsButNotForEver(t *testing.T) {
	v, start := newVerifier(), time.Unix(1000, 0)
	v.suspects.Add(metadata.TopicKey("one"))
	if !v.suspectsDue(start) {
		t.Error("one suspect is not compared at once")
	}
	for elapsed := time.Duration(0); elapsed <= burstWait; elapsed += time.Second {
		for i := range int32(burstSuspects) {
			v.suspects.Add(metadata.PartitionKey{Topic: elapsed.String(), Index: i})
		}
		if due := v.suspectsDue(start.Add(elapsed)); due != (elapsed == burstWait) {
			t.Errorf("%s into a burst that goes on, due is %t", elapsed, due)
		}
	}
}
