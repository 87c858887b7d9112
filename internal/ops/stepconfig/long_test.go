//go:build kafka && long

package stepconfig

import "testing"

func TestOtherReleasesAcceptEveryStep(t *testing.T) {
	for _, version := range []string{"4.0.2", "4.1.2", "4.3.2"} {
		t.Run(version, func(t *testing.T) { requireAccepted(t, version) })
	}
}
