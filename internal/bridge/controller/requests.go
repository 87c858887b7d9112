package controller

import (
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"kraftbridge/internal/kafka/authz"
	"kraftbridge/metadata"
)

// Versions is the range of versions at which a request is served.
type Versions struct{ Key, Min, Max int16 }

// route is all that is known about one request.
type route struct {
	Versions
	mode Mode // the least in which it is served
	// right is what the caller needs on the cluster, or handlerDecides.
	right  metadata.Operation
	handle func(*call, kmsg.Request) kmsg.Response
	refuse func(kmsg.Request, *fault) kmsg.Response
}

// handlerDecides marks a request whose rights depend on what it names. It also
// marks the brokers' own requests, which the listener authorizes.
const handlerDecides metadata.Operation = 0

var brokerRoutes = []route{
	serve(4, Mirror, handlerDecides, (*call).register, refuseRegistration),
	serve(1, Mirror, handlerDecides, (*call).heartbeat, refuseHeartbeat),
	serve(3, Adopting, handlerDecides, (*call).alterPartition, refuseAlterPartition),
	serve(0, Adopting, handlerDecides, (*call).allocateProducerIDs, refuseProducerIDs),
	serve(0, Adopting, handlerDecides, (*call).assignDirectories, refuseAssignDirectories),
}

var adminRoutes = []route{
	serve(7, Active, handlerDecides, (*call).createTopics, refuseCreateTopics),
	serve(6, Active, handlerDecides, (*call).deleteTopics, refuseDeleteTopics),
	serve(3, Active, handlerDecides, (*call).createPartitions, refuseCreatePartitions),
	serve(2, Active, handlerDecides, (*call).alterConfigs, refuseAlterConfigs),
	serve(1, Active, handlerDecides, (*call).incrementalAlterConfigs, refuseIncrementalAlterConfigs),
	serve(3, Active, metadata.OpAlter, (*call).createACLs, refuseCreateACLs),
	serve(3, Active, metadata.OpAlter, (*call).deleteACLs, refuseDeleteACLs),
	serve(1, Active, metadata.OpAlterConfigs, (*call).alterQuotas, refuseAlterQuotas),
	serve(0, Active, metadata.OpAlter, (*call).alterCredentials, refuseAlterCredentials),
	serve(3, Active, handlerDecides, (*call).createToken, refuseCreateToken),
	serve(2, Active, handlerDecides, (*call).renewToken, refuseRenewToken),
	serve(2, Active, handlerDecides, (*call).expireToken, refuseExpireToken),
	serve(2, Active, metadata.OpAlter, (*call).electLeaders, refuseElectLeaders),
	serve(1, Active, metadata.OpAlter, (*call).reassign, refuseReassign),
	serve(0, Active, metadata.OpDescribe, (*call).listReassignments, refuseListReassignments),
	serve(0, Active, metadata.OpAlter, (*call).unregister, refuseUnregister),
	serve(2, Active, metadata.OpAlter, (*call).updateFeatures, refuseUpdateFeatures),
	serve(1, Active, metadata.OpAlter, (*call).addVoter, refuseAddVoter),
	serve(0, Active, metadata.OpAlter, (*call).removeVoter, refuseRemoveVoter),
}

var (
	// BrokerRequests lists what brokers send in their own name.
	BrokerRequests = versionsOf(brokerRoutes)
	// AdminRequests lists what brokers forward for their clients.
	AdminRequests = versionsOf(adminRoutes)
)

func serve[Q kmsg.Request, R kmsg.Response](maxVersion int16, mode Mode, right metadata.Operation, handle func(*call, Q) R, refuse func(Q, *fault) R) route {
	var kind Q
	return route{
		Versions: Versions{Key: kind.Key(), Max: maxVersion}, mode: mode, right: right,
		handle: func(c *call, request kmsg.Request) kmsg.Response { return handle(c, request.(Q)) },
		refuse: func(request kmsg.Request, f *fault) kmsg.Response { return refuse(request.(Q), f) },
	}
}

func versionsOf(routes []route) []Versions {
	versions := make([]Versions, len(routes))
	for i, r := range routes {
		versions[i] = r.Versions
	}
	return versions
}

func routeOf(request kmsg.Request) route {
	for _, routes := range [][]route{brokerRoutes, adminRoutes} {
		for _, r := range routes {
			if r.Key == request.Key() {
				return r
			}
		}
	}
	panic("controller: " + kmsg.NameForKey(request.Key()) + " is in neither BrokerRequests nor AdminRequests")
}

// Handle decides one of [BrokerRequests] or [AdminRequests] and adds its
// records to tx. It authorizes admin requests; the caller must have checked
// ClusterAction for a broker's own. The reply has the request's version.
func (c *Controller) Handle(tx *Txn, caller authz.Caller, request kmsg.Request) kmsg.Response {
	r, call := routeOf(request), &call{c, tx, caller}
	var response kmsg.Response
	if f := call.admit(r, request.GetVersion()); f != nil {
		response = r.refuse(request, f)
	} else {
		response = r.handle(call, request)
	}
	response.SetVersion(request.GetVersion())
	return response
}

func (c *call) admit(r route, version int16) *fault {
	switch {
	case version < r.Min || version > r.Max:
		return fail(kerr.UnsupportedVersion, "Version %d of this request is not served.", version)
	case c.tx.mode < r.mode:
		return fail(kerr.NotController, "The bridge has not taken over from ZooKeeper's controller.")
	case r.right != handlerDecides:
		return c.require(r.right, metadata.ResourceCluster, authz.ClusterName)
	}
	return nil
}

// Refuse builds the reply that fails every part of a request that [Controller.Handle] takes.
func Refuse(request kmsg.Request, err *kerr.Error, message string) kmsg.Response {
	response := routeOf(request).refuse(request, fail(err, "%s", message))
	response.SetVersion(request.GetVersion())
	return response
}
