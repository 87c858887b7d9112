// Package test holds the simulation, scenarios, benchmarks and fakes. Its packages may import anything, and none is in the
// binary.
package test
