//go:build kafka && long

package stepconfig

import "testing"

func TestOtherReleasesAcceptEveryStep(t *testing.T) {
	for _, version := range []string{"3.6.2", "3.7.2", "4.0.2"} {
		t.Run(version, func(t *testing.T) { requireAccepted(t, version) })
	}
}
