// Package scenarios holds end-to-end tests on real Kafka, composed from the steps of the rehearsal's lab. They reach the
// bridge only through the migrator binary. Each test is one cluster, and its subtests run in order on it:
//
//	go test -tags 'kafka long' -timeout 1h -v ./internal/test/scenarios
package scenarios
