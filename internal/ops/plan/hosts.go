package plan

import (
	"kraftbridge/internal/base/problem"
	"kraftbridge/internal/ops/route"
)

// The findings of a driver, which looks where the servers run.
var (
	LayoutUnknown = blocker("layout-unknown",
		"The driver cannot reach a server, or does not understand how it is started or configured.",
		"Do as the message says, or restart the brokers with a hook of your own.")
	TargetUnfit = blocker("target-unfit",
		"The target release is missing where a server will run, or does not start there: on too old a Java, or on the server's next file.",
		"Install the release and Java 17 there, or correct what Kafka names.")
	HostUnfit = blocker("host-unfit",
		"A host lacks free disk, a free port, a user, a right or a file that a server will need, or a log directory would keep Kafka from starting.",
		"Mend it on that host, or choose another in the cluster file.")
	Unreachable = blocker("unreachable",
		"One host cannot connect to another that it will have to.",
		"Open the port, or correct the name.")
	Reconciled = blocker("reconciled",
		"Argo CD or Flux manages the brokers' StatefulSet, and would undo a step while the migration is under way.",
		"Suspend its syncing, and then waive this.")
	RedeployUndoes = warning("redeploy-undoes",
		"The next `helm upgrade`, `kubectl apply` or `docker compose up` of your own files would undo the migration's changes.",
		"Deploy nothing meanwhile. At its end `run` prints what your files must take over.")
)

// Sited is what a driver has found where the servers run.
type Sited struct {
	File     string // the cluster file
	Findings []problem.Problem
}

func (a *assessment) checkSite() {
	if a.Sited != nil {
		a.findings = append(a.findings, a.Sited.Findings...)
	}
}

// drive puts "migrator run" in place of a step's commands.
func (s *Sited) drive(step *Step, clusterID string) {
	run := "migrator run --cluster " + Quote(s.File)
	if step.by != route.Takeover { // which may say how long the cluster goes without a controller
		step.Action = ""
	}
	step.Commands = []string{run + " --until " + string(step.by.Entry().Stage)}
	if step.by.Entry().OneWay {
		step.Commands[0] += " --confirm=" + Quote(clusterID)
	} else if step.by != route.RollUpgrade && !step.EndsDowngrade {
		step.Rollback = run + " --back"
	}
}
