// Command figures turns the output of the benchmarks into the table of docs/speed.md, and into JSON.
package main

import (
	"encoding/json"
	"flag"
	"fmt"
	"os"
)

// report is the JSON. Times are in seconds.
type report struct {
	Processor string   `json:"processor"`
	Results   []result `json:"results"`
	// Samples has each round's value of all that was measured. NAME@PHASE is the time at which that phase of NAME ended.
	Samples samples `json:"samples"`
}

func main() {
	jsonPath := flag.String("json", "bench.json", "the JSON file to write")
	flag.Parse()
	if err := run(*jsonPath, flag.Args()); err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
}

func run(jsonPath string, outputs []string) error {
	r := report{Samples: samples{}}
	for _, path := range outputs {
		output, err := os.ReadFile(path)
		if err != nil {
			return err
		}
		if err := r.read(string(output)); err != nil {
			return fmt.Errorf("%s: %w", path, err)
		}
	}
	r.Results = judge(r.Samples)
	fmt.Print(r.text())
	encoded, err := json.MarshalIndent(r, "", "  ")
	if err != nil {
		return err
	}
	return os.WriteFile(jsonPath, append(encoded, '\n'), 0o644)
}
