package main

import (
	"slices"
	"strconv"
	"strings"
)

type samples map[string][]float64

// read takes Go's benchmark lines: a name, a count, and then pairs of a value and its unit.
func (r *report) read(output string) error {
	for line := range strings.Lines(output) {
		if processor, found := strings.CutPrefix(line, "cpu: "); found {
			r.Processor = strings.TrimSpace(processor)
		}
		fields := strings.Fields(line)
		if !strings.HasPrefix(line, "Benchmark") || len(fields) < 4 || fields[3] != "ns/op" {
			continue
		}
		for i := 4; i+1 < len(fields); i += 2 {
			value, err := strconv.ParseFloat(fields[i], 64)
			if err != nil {
				return err
			}
			r.Samples[fields[i+1]] = append(r.Samples[fields[i+1]], value)
		}
	}
	return nil
}

func (s samples) median(name string) float64 {
	sorted := slices.Sorted(slices.Values(s[name]))
	return (sorted[(len(sorted)-1)/2] + sorted[len(sorted)/2]) / 2
}
