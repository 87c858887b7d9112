package config

import "slices"

// threadCounts may change by no more than a factor of two at a time. A starting KRaft broker takes its file for the
// last value, and ignores every dynamic setting if one of these is further from it.
var threadCounts = []string{
	"background.threads",
	"log.cleaner.threads",
	"num.io.threads",
	"num.network.threads",
	"num.recovery.threads.per.data.dir",
	"num.replica.fetchers",
	"remote.log.manager.copier.thread.pool.size",
	"remote.log.manager.expiration.thread.pool.size",
	"remote.log.manager.follower.thread.pool.size",
	"remote.log.reader.threads",
}

// ThreadCount reports whether a key, a listener's included, may change by no more than a factor of two at a time.
func ThreadCount(key string) bool { return slices.Contains(threadCounts, BaseKey(key)) }
