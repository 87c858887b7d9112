// Package bridge holds one node of the quorum. Its packages import base, kafka, zk and the top-level ones.
package bridge
