// Package transport opens every socket to Kafka and ZooKeeper, in or out, and is
// the only package that knows TLS and SASL. It is configured by Kafka's own keys
// and reads the key stores and JAAS files that the operator already has.
//
// Each constructor checks its settings and loads its files, so that a set-up
// which cannot work, or which guards something that the bridge cannot honour, is
// refused at start and by name. No error holds a secret.
package transport
