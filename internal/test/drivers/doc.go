// Package drivers tests each driver end to end, as an operator types it, on real hosts, a real engine or a real
// Kubernetes from the environment. Kafka is real too. Its images and start scripts are stand-ins, built from its jars.
package drivers
