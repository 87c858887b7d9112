package bench

import (
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"slices"
)

const resultsVersion = 1

// Side is whose controllers a run measures.
type Side string

// The sides.
const (
	Apache Side = "apache"
	Bridge Side = "bridge"
)

// Measure names a figure, and ends in its unit.
type Measure string

// What a run measures. docs/design/performance.md defines each.
const (
	bareWrites        Measure = "bare_writes_s"
	planTime          Measure = "plan_s"
	planNear          Measure = "plan_through_relay_s"
	planFar           Measure = "plan_with_latency_s"
	copyTime          Measure = "copy_s"
	takeoverCommand   Measure = "takeover_command_s"
	takeoverGap       Measure = "takeover_gap_s"
	smallChange       Measure = "small_change_ms"
	failoverGap       Measure = "failover_gap_s"
	failoverFromClaim Measure = "failover_from_claim_s"
	shutdownDone      Measure = "shutdown_s"
	shutdownTold      Measure = "shutdown_told_s"
	shutdownGranted   Measure = "shutdown_granted_s"
	peakMemory        Measure = "peak_memory_mib"
	idleCPU           Measure = "idle_cpu_percent"
	rereadCPU         Measure = "reread_cpu_s"
	verifierCPU       Measure = "verifier_cpu_percent"
	handoverShare     Measure = "handover_s"
	stockStart        Measure = "stock_start_s"
	changesMade       Measure = "changes"
	changesTime       Measure = "changes_s"
	diskBefore        Measure = "disk_before_mib"
	diskHalfway       Measure = "disk_halfway_mib"
	diskAfter         Measure = "disk_after_mib"
	memoryBefore      Measure = "memory_before_mib"
	memoryHalfway     Measure = "memory_halfway_mib"
	memoryAfter       Measure = "memory_after_mib"
	fencings          Measure = "fencings"
	elections         Measure = "elections"
)

// Result is one run.
type Result struct {
	Side Side `json:"side"`
	Shape
	Cores    int                 `json:"cores"`
	Measures map[Measure]float64 `json:"measures"`
}

// Results is the content of a results file.
type Results struct {
	Version int      `json:"version"`
	Runs    []Result `json:"runs"`
}

// LoadResults reads a results file. A missing one is empty.
func LoadResults(path string) (*Results, error) {
	data, err := os.ReadFile(path)
	if errors.Is(err, fs.ErrNotExist) {
		return &Results{Version: resultsVersion}, nil
	} else if err != nil {
		return nil, err
	}
	var results Results
	if err := json.Unmarshal(data, &results); err != nil {
		return nil, fmt.Errorf("%s is not a results file (%w): name another", path, err)
	}
	if results.Version != resultsVersion {
		return nil, fmt.Errorf("%s has version %d, not %d: name another file", path, results.Version, resultsVersion)
	}
	if slices.ContainsFunc(results.Runs, func(run Result) bool { return run.Side != Apache && run.Side != Bridge }) {
		return nil, fmt.Errorf("%s has a run of no known side: name another file", path)
	}
	return &results, nil
}

// Save writes a results file.
func (r *Results) Save(path string) error {
	data, err := json.MarshalIndent(r, "", " ")
	if err != nil {
		return err
	}
	return os.WriteFile(path, append(data, '\n'), 0o644)
}

// sample is the sorted values of one measure.
type sample []float64

func (r *Results) sample(f figure) (values sample) {
	for _, run := range r.Runs {
		if value, ok := run.Measures[f.measure]; ok && run.Side == f.side && run.Shape == f.shape {
			values = append(values, value)
		}
	}
	slices.Sort(values)
	return values
}

func (s sample) median() float64 { return (s[(len(s)-1)/2] + s[len(s)/2]) / 2 }
