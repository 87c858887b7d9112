//go:build kafka && long

package rehearsal

import "testing"

func TestRehearsalFrom36(t *testing.T) { rehearse(t, Plan{Options: testOptions(t, "3.6.2", "4.2.2")}) }

func TestRehearsalTo39(t *testing.T) { rehearse(t, Plan{Options: testOptions(t, "3.9.2", "3.9.2")}) }

func TestSecuredRehearsalOfApachesController(t *testing.T) {
	opts := testOptions(t, "3.9.2", "4.2.2")
	opts.Apache, opts.Security = true, SCRAM
	rehearse(t, Plan{Options: opts})
}
