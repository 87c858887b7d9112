package cli

import (
	"errors"

	"kraftbridge/internal/rehearsal"
	"kraftbridge/testenv"
)

// checkRehearsal says why the chosen route cannot be rehearsed as asked, or nil.
func checkRehearsal(plan rehearsal.Plan, dump string, from, to *testenv.Release) error {
	switch {
	case !plan.Cutover:
		return rehearsal.CheckRoute(from, to)
	case plan.Rollback || plan.Security != "" || plan.Protocol != "" || dump != "" || plan.Partitions > 0:
		return errors.New("--route cutover takes none of --rollback, --security, --protocol, --dump and --partitions")
	}
	return rehearsal.CheckCutover(from, to)
}
