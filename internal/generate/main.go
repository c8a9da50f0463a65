// Command generate writes the files that are made from the Go types and their comments. Run it at the checkout's root.
package main

import (
	"bytes"
	"encoding/json"
	"log"
	"os"
)

func main() {
	made, err := files(".")
	if err != nil {
		log.Fatal(err)
	}
	for path, content := range made {
		if err := os.WriteFile(path, content, 0o644); err != nil {
			log.Fatal(err)
		}
	}
}

// files returns each generated file's content by its path below root.
func files(root string) (map[string][]byte, error) {
	texts, err := readComments(root, "internal/spec", "internal/construct", "stacks")
	if err != nil {
		return nil, err
	}
	made := map[string][]byte{}
	for path, value := range map[string]any{"internal/help/help.json": texts, "schema/stack.schema.json": stackSchema(texts)} {
		var text bytes.Buffer
		encoder := json.NewEncoder(&text)
		encoder.SetEscapeHTML(false)
		encoder.SetIndent("", "  ")
		if err := encoder.Encode(value); err != nil {
			return nil, err
		}
		made[path] = text.Bytes()
	}
	return made, nil
}
