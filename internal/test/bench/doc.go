// Package bench puts Apache's migration controller and the bridge through the
// same work, and reports what each took.
//
// ZooKeeper and the controllers are real processes. The brokers are SIMULATED:
// they speak the controller's protocol and keep what they are told, but hold no
// data and do not fetch the metadata log. Memory and CPU come from /proc, so
// the benchmark runs on Linux.
package bench
