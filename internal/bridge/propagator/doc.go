// Package propagator tells ZooKeeper-mode brokers what the metadata log says,
// by UpdateMetadata, LeaderAndIsr and StopReplica.
//
// A planner per broker decides, without I/O, which requests take that broker
// from its cursor to the newest Image. A sender per broker delivers them one at
// a time, while further changes merge behind it. Each round has this order:
//
//  1. UpdateMetadata for deleted topics, alone: a broker that reads a deletion
//     and a reuse of the name in one request keeps the old consumer offsets and
//     forgets the new topic id.
//  2. StopReplica. It names no topic id, so it is answered before a topic of the
//     same name is announced, and never repeated afterwards.
//  3. UpdateMetadata, since a follower ignores a leader that it does not list.
//  4. LeaderAndIsr, less the replicas that ZooKeeper does not know yet.
//
// A request of type full makes a broker discard whatever it omits. So it is
// used only when it holds everything, to clear what an earlier controller left.
package propagator
