// Command gensdk reads a package's schema on standard input, and writes its Go, Node.js and Python SDKs below a folder.
// It calls the generators that `pulumi package gen-sdk` reaches through those languages' hosts, which the lab lacks.
package main

import (
	"encoding/json"
	"log"
	"os"
	"path/filepath"

	golang "github.com/pulumi/pulumi/pkg/v3/codegen/go"
	"github.com/pulumi/pulumi/pkg/v3/codegen/nodejs"
	"github.com/pulumi/pulumi/pkg/v3/codegen/python"
	"github.com/pulumi/pulumi/pkg/v3/codegen/schema"
)

type files = map[string][]byte

func main() {
	var spec schema.PackageSpec
	check(json.NewDecoder(os.Stdin).Decode(&spec))
	for language, generate := range map[string]func(*schema.Package) (files, error){
		"go": func(p *schema.Package) (files, error) { return golang.GeneratePackage("gensdk", p, nil) },
		"nodejs": func(p *schema.Package) (files, error) {
			return nodejs.GeneratePackage("gensdk", p, nil, nil, false, nil)
		},
		"python": func(p *schema.Package) (files, error) { return python.GeneratePackage("gensdk", p, nil, nil) },
	} {
		pkg, diagnostics, err := schema.BindSpec(spec, schema.NewNullLoader(), schema.ValidationOptions{})
		check(err)
		if len(diagnostics) > 0 {
			log.Fatal(diagnostics)
		}
		made, err := generate(pkg)
		check(err)
		for name, content := range made {
			path := filepath.Join(os.Args[1], language, name)
			check(os.MkdirAll(filepath.Dir(path), 0o755))
			check(os.WriteFile(path, content, 0o644))
		}
	}
}

func check(err error) {
	if err != nil {
		log.Fatal(err)
	}
}
