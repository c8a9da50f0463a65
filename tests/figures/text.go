package main

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"
)

func (r report) text() string {
	var text strings.Builder
	text.WriteString("| Work | Measured | Figure | Target, at most | Met | Runs |\n|---|---|---|---|---|---|\n")
	for _, row := range r.Results {
		met := map[bool]string{true: "yes", false: "**no**"}[row.Met]
		fmt.Fprintf(&text, "| %s | %s | %.3g | %g %s | %s | %d |\n", row.Work, row.Measured, row.Figure, row.Limit, row.Of, met, row.Runs)
	}
	text.WriteString("\n| Sample | Median | Each run | Seconds until the end of each phase |\n|---|---|---|---|\n")
	for _, name := range slices.Sorted(maps.Keys(r.Samples)) {
		if !strings.Contains(name, "@") {
			fmt.Fprintf(&text, "| %s | %.4g | %.4g | %s |\n", name, r.Samples.median(name), r.Samples[name], r.Samples.phases(name))
		}
	}
	return text.String()
}

// phases lists a sample's phases in the order in which they end, which shows the critical path.
func (s samples) phases(name string) string {
	phases := slices.DeleteFunc(slices.Sorted(maps.Keys(s)), func(other string) bool { return !strings.HasPrefix(other, name+"@") })
	slices.SortStableFunc(phases, func(a, b string) int { return cmp.Compare(s.median(a), s.median(b)) })
	for i, phase := range phases {
		phases[i] = fmt.Sprintf("%s %.1f", strings.TrimPrefix(phase, name+"@"), s.median(phase))
	}
	return strings.Join(phases, ", ")
}
