// Package kafka holds what Kafka is: its releases, settings, files and protocol. Its packages know nothing of a
// migration's steps, and import only base, metadata and kraftwriter.
package kafka
