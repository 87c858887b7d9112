// Package kraftwriter turns metadata records into the bytes that Kafka keeps
// and serves, and back: record batches, snapshots and whole controller
// directories.
//
// To give stock Kafka a directory, call [WriteLog] and then
// [WriteMetaProperties]. To audit one, call [ReadDirectory].
package kraftwriter
