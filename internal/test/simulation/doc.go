// Package simulation holds only tests: whole migrations under faults, each
// decided by one seed, on a clock of their own.
//
// The product's part is core with phases and the controller, quorum, zkwork with
// zkreader and dualwrite, and propagator. Everything else is simulated: disks,
// the network, ZooKeeper, its controller, brokers, clients and the operator.
// They are a reading of Kafka, so a pass says nothing about Kafka itself.
//
//	go test ./internal/test/simulation                      # a quick share
//	make simulate                                      # 10,000 seeds
//	go test ./internal/test/simulation -run Seeds -seed 42  # one seed, with its trace
//	go test ./internal/test/simulation -tags long -run Planted -timeout 1h
//
// A seed reproduces a run only on the same code, so each fault that was found
// has a scripted test in found_test.go.
package simulation
