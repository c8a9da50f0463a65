package main

import (
	"strings"
	"testing"
)

const output = `cpu: Some Processor
BenchmarkThreeServers/floor
BenchmarkThreeServers/floor-2      1  5 ns/op  20 three-floor  30 resize-floor
BenchmarkThreeServers/pulumi-2     1  5 ns/op  90 three-pulumi  33 resize-pulumi  9 three-pulumi@Node  2 three-pulumi@Plan
BenchmarkThreeServers/pulumi#01-2  1  5 ns/op  30 three-pulumi  45 resize-pulumi
BenchmarkThreeServers/pulumi#02-2  1  5 ns/op  28 three-pulumi
--- SKIP: BenchmarkThreeServers/peer
PASS
`

func TestTheTable(t *testing.T) {
	r := report{Samples: samples{}}
	if err := r.read(output); err != nil {
		t.Fatal(err)
	}
	if results := judge(r.Samples); len(results) != 1 || results[0].Figure != 3 || results[0].Met || r.Processor != "Some Processor" {
		t.Errorf("without the peer, on %q, the results are %+v", r.Processor, results)
	}
	if err := r.read("BenchmarkThreeServers/peer-2 1 5 ns/op 70 three-peer"); err != nil {
		t.Fatal(err)
	}
	r.Results = judge(r.Samples)
	for _, want := range []string{
		"| 30.0 s; floor 20.0 s, peer 70.0 s | 0.2 | 0.25 of the peer's time above the floor | yes | 1 |",
		"| 39.0 s; by hand 30.0 s | 3 | 2 s more for each node | **no** | 1 |",
		"| three-pulumi | 30 | [90 30 28] | Plan 2.0, Node 9.0 |",
	} {
		if !strings.Contains(r.text(), want) {
			t.Errorf("want %q in:\n%s", want, r.text())
		}
	}
}

func TestEveryTargetShowsAllItsMedians(t *testing.T) {
	all := samples{}
	for _, target := range targets() {
		for _, name := range target.samples {
			all[name] = []float64{float64(len(all) + 1)}
		}
	}
	if text := (report{Results: judge(all)}).text(); strings.Contains(text, "%!") || len(judge(all)) != len(targets()) {
		t.Error(text)
	}
}
