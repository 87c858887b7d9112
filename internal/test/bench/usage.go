package bench

import (
	"fmt"
	"os"
	"strconv"
	"strings"
	"time"

	"kraftbridge/testenv"
)

const (
	mebibyte = 1 << 20
	// clockTick is Linux's USER_HZ.
	clockTick = 10 * time.Millisecond
)

// mostMemory is the nodes' highest VmHWM, the peak resident memory, or VmRSS, the present one, in MiB.
func (r *run) mostMemory(field string) (most float64) {
	for _, n := range r.running() {
		_, rest, _ := strings.Cut(r.procFile(n, "status"), field+":")
		var kibibytes float64
		_, err := fmt.Sscan(rest, &kibibytes)
		r.require(err == nil, "%s of process %d: %w", field, n.Pid(), err)
		most = max(most, kibibytes/1024)
	}
	return most
}

// cpuDuring returns the user and system time that nodes use while work runs.
func (r *run) cpuDuring(work func(), nodes ...*testenv.Server) time.Duration {
	before := r.cpuTime(nodes)
	work()
	return r.cpuTime(nodes) - before
}

func (r *run) cpuTime(nodes []*testenv.Server) (total time.Duration) {
	const userTime = 11 // counted from the field after the command's name
	for _, n := range nodes {
		if stat := r.procFile(n, "stat"); stat != "" {
			for _, field := range strings.Fields(stat[strings.LastIndexByte(stat, ')')+1:])[userTime : userTime+2] {
				ticks, err := strconv.Atoi(field)
				r.ok(err)
				total += time.Duration(ticks) * clockTick
			}
		}
	}
	return total
}

func (r *run) procFile(n *testenv.Server, name string) string {
	content, err := os.ReadFile(fmt.Sprintf("/proc/%d/%s", n.Pid(), name))
	r.ok(err)
	return string(content)
}
