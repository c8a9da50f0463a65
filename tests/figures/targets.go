package main

import (
	"fmt"
	"slices"
)

// target is one row. Its figure is made from the medians of the named samples, in their order.
type target struct {
	work    string
	samples []string
	// measured has a verb for each median.
	measured string
	figure   func(medians []float64) float64
	// limit is the highest figure that meets the target, and of says what it counts.
	limit float64
	of    string
}

func itself(m []float64) float64 { return m[0] }

func ratio(m []float64) float64 { return m[0] / m[1] }

func targets() []target {
	aboveFloor := func(work, size, ours string) target {
		return target{
			work,
			[]string{size + "-" + ours, size + "-floor", size + "-peer"},
			"%.1f s; floor %.1f s, peer %.1f s",
			func(m []float64) float64 { return (m[0] - m[1]) / (m[2] - m[1]) }, 0.25, "of the peer's time above the floor",
		}
	}
	againstPeer := func(work, ours, peer string, limit float64, of string) target {
		return target{work, []string{ours, peer}, "%.1f s; peer %.1f s", ratio, limit, of}
	}
	const secondRun, servers = "of the peer's second run", 3
	all := []target{
		aboveFloor("Three servers, `pulumi up`", "three", "pulumi"),
		aboveFloor("Three servers, Automation API", "three", "api"),
		aboveFloor("With three workers, `pulumi up`", "six", "pulumi"),
		aboveFloor("With three workers, Automation API", "six", "api"),
		{"Three servers on QEMU", []string{"qemu-pulumi", "qemu-floor"}, "%.0f s; floor %.0f s", ratio, 1.15, "of the floor"},
		againstPeer("Unchanged `up --skip-preview`", "unchanged-up", "unchanged-peer", 0.1, secondRun),
		againstPeer("The same, Automation API", "unchanged-up-api", "unchanged-peer", 0.1, secondRun),
		againstPeer("The same with `--refresh`", "unchanged-up-refresh", "unchanged-peer", 0.15, secondRun),
		againstPeer("Add one worker", "worker-pulumi", "three-peer", 0.5, "of the peer's first run"),
		{
			"Resize three servers",
			[]string{"resize-pulumi", "resize-floor"},
			"%.1f s; by hand %.1f s", func(m []float64) float64 { return (m[0] - m[1]) / servers }, 2, "s more for each node",
		},
		{
			"`destroy`, six nodes",
			[]string{"destroy-pulumi", "destroy-floor", "six-preview"},
			"%.1f s; hypervisor %.1f s, preview %.1f s", func(m []float64) float64 { return m[0] / (2*m[1] + m[2]) }, 1, "of twice the hypervisor plus a preview",
		},
	}
	for _, run := range []string{"preview", "up", "refresh"} {
		work, large, small := fmt.Sprintf("Unchanged `%s` of 300 guests", run), "300-"+run, "30-"+run
		all = append(all,
			target{work + ", time", []string{large, small}, "%.1f s; of 30, %.1f s", ratio, 12, "times that of 30"},
			target{
				work + ", memory",
				[]string{large + "-own-MiB", large + "-engine-MiB", small + "-own-MiB", small + "-engine-MiB"},
				"%.0f + %.0f MiB; of 30, %.0f + %.0f MiB", func(m []float64) float64 { return (m[0] + m[1]) / (m[2] + m[3]) }, 12, "times that of 30",
			})
	}
	return append(all, []target{
		{
			"Our own memory at 300 guests",
			[]string{"300-create-own-MiB", "300-preview-own-MiB", "300-up-own-MiB", "300-refresh-own-MiB"},
			"create %.0f, preview %.0f, up %.0f, refresh %.0f", slices.Max[[]float64], 1024, "MiB",
		},
		{"Create 300 guests", []string{"300-create", "300-engine"}, "%.0f s; engine %.0f s", ratio, 1.25, "of the engine's time"},
		{"`k3svm check`, 1,000 machines", []string{"check-1000"}, "%.2f s", itself, 0.2, "s"},
		{"`k3svm status`, 30 with two dead", []string{"status-two-dead"}, "%.1f s", itself, 3, "s"},
		{"First build", []string{"build"}, "%.0f s", itself, 180, "s"},
	}...)
}

// result is a target as it was measured.
type result struct {
	Work     string  `json:"work"`
	Measured string  `json:"measured"`
	Figure   float64 `json:"figure"`
	Limit    float64 `json:"limit"`
	Of       string  `json:"of"`
	Met      bool    `json:"met"`
	// Runs is the fewest that any of its medians has.
	Runs int `json:"runs"`
}

// judge leaves out a target that lacks a sample, as those do that need the peer.
func judge(all samples) (results []result) {
	for _, t := range targets() {
		var runs []int
		for _, name := range t.samples {
			runs = append(runs, len(all[name]))
		}
		if slices.Min(runs) == 0 {
			continue
		}
		var medians []float64
		var shown []any
		for _, name := range t.samples {
			medians, shown = append(medians, all.median(name)), append(shown, all.median(name))
		}
		figure := t.figure(medians)
		results = append(results, result{t.work, fmt.Sprintf(t.measured, shown...), figure, t.limit, t.of, figure <= t.limit, slices.Min(runs)})
	}
	return results
}
