package api

import "time"

// LeaseTerm is how long a node keeps a lease that is not renewed.
const LeaseTerm = 30 * time.Second

// LeaseRequest asks one node for the right to drive the migration. Whoever a majority of the nodes grants it to has it.
type LeaseRequest struct {
	// Holder tells one driver from another, and Who describes it to people.
	Holder string `json:"holder"`
	Who    string `json:"who"`
	// Renew means that a majority has granted the lease to Holder within its term.
	Renew   bool `json:"renew,omitempty"`
	Release bool `json:"release,omitempty"`
}

// Lease is one node's answer.
type Lease struct {
	NodeID  int32 `json:"node_id"`
	Voters  int   `json:"voters"`
	Granted bool  `json:"granted"`
	// Who has the lease instead. It is empty on a node that restarted, and may have forgotten one.
	Who string `json:"who,omitempty"`
	// RemainingMs is how long the refusal stands unless that lease is renewed.
	RemainingMs int64 `json:"remaining_ms,omitempty"`
}
