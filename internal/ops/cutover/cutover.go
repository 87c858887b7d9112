// Package cutover moves a stopped cluster from ZooKeeper to KRaft.
//
// Its steps may run on different hosts, and pass files to each other in one
// directory. Each step first decides everything, and writes only if it found no
// problem. Writes are ordered so that a step that was killed can be run again.
// No step writes to ZooKeeper, or changes or deletes a segment.
package cutover

import (
	"context"
	"fmt"

	"kraftbridge/internal/kafka/release"
	"kraftbridge/internal/ops/plan"
	"kraftbridge/zktree"
)

// Job is what the steps share.
type Job struct {
	// Dir holds the files that pass from step to step.
	Dir       string
	ZooKeeper zktree.Session
	// Secrets are the brokers' values of password.encoder.secret.
	Secrets []string
	DryRun  bool
	// WithoutRecord builds although Record was not run, so that group offsets cannot be checked.
	WithoutRecord bool
	// Recover builds anew after brokers started unprepared, from the logs that they set aside.
	Recover bool
	// To is the release to end on. Zero is the default, or from the build on, the build's.
	To      release.Release
	Waivers []plan.Waiver

	disk disk
}

// work is a step that has been decided and not yet done.
type work struct {
	Result
	writes []func() error
}

func (w *work) then(write func() error) { w.writes = append(w.writes, write) }

// run calls each phase while there is no problem, and then makes the writes that they asked for.
func (j *Job) run(ctx context.Context, step, next string, phases ...func(*work) error) (*Result, error) {
	w := &work{Result: Result{Step: step, DryRun: j.DryRun}}
	for _, phase := range phases {
		if err := phase(w); err != nil {
			return nil, err
		}
		if w.Failed() {
			w.Done = nil
			return &w.Result, nil
		}
	}
	if j.DryRun {
		return &w.Result, nil
	}
	for _, write := range w.writes {
		err := ctx.Err()
		if err == nil {
			err = write()
		}
		if err != nil {
			return nil, fmt.Errorf("%w; the step is unfinished: run it again before you go on", err)
		}
	}
	w.Next = next
	return &w.Result, nil
}

const nextStart = "Once every broker and controller is prepared, start them on Kafka 4 in any order. Keep clients away until cutover verify has passed."

// All inspects, builds and prepares, for a cluster whose directories are all on this host.
func (j *Job) All(ctx context.Context, nodes []Node) (*Result, error) {
	var (
		reports []*Report
		made    *built
	)
	return j.run(ctx, "all", nextStart, j.checkTarget,
		func(w *work) (err error) { reports, err = j.inspect(ctx, w, brokersOf(nodes)); return err },
		func(w *work) (err error) { made, err = j.build(ctx, w, reports); return err },
		func(w *work) error { return j.prepare(ctx, w, made, nodes) })
}
