// Package yamltext writes values as YAML, so that users' text is always marshalled and never pasted.
package yamltext

import (
	"fmt"
	"strings"

	"go.yaml.in/yaml/v3"
)

// Of returns the value as a YAML document. It is for structs, maps and lists of plain data, which always encode.
func Of(value any) string {
	var text strings.Builder
	encoder := yaml.NewEncoder(&text)
	encoder.SetIndent(2)
	if err := encoder.Encode(value); err != nil {
		panic(fmt.Sprintf("encoding a %T as YAML: %v", value, err))
	}
	return text.String()
}
