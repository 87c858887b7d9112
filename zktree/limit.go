package zktree

// MaxReplyBytes is the jute.maxbuffer that Kafka gives its ZooKeeper client. A
// broker cannot read a larger znode, whatever the servers accept.
const MaxReplyBytes = 4 << 20

// Limit returns the bytes of the largest multi that w may be given: what its
// method Limit says if it has one, and otherwise MaxRequestBytes.
func Limit(w Writer) int {
	if limited, ok := w.(interface{ Limit() int }); ok {
		return limited.Limit()
	}
	return MaxRequestBytes
}
