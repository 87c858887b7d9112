// Package zk holds what ZooKeeper is, and what Kafka keeps there. Its packages import base, kafka, metadata and zktree.
package zk
