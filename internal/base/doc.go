// Package base holds what knows nothing of Kafka or ZooKeeper. Its packages import only each other.
package base
