package main

import (
	"go/ast"
	"go/parser"
	"go/token"
	"path/filepath"
	"reflect"
	"strings"

	"github.com/k3svm/k3svm/internal/help"
)

// readComments takes the comments of the packages' structs that users see: those with keys, or with no field of their own.
func readComments(root string, packages ...string) (help.Texts, error) {
	texts := help.Texts{}
	for _, dir := range packages {
		paths, err := filepath.Glob(filepath.Join(root, dir, "*.go"))
		if err != nil {
			return nil, err
		}
		for _, path := range paths {
			if strings.HasSuffix(path, "_test.go") {
				continue
			}
			file, err := parser.ParseFile(token.NewFileSet(), path, nil, parser.ParseComments)
			if err != nil {
				return nil, err
			}
			for _, declaration := range file.Decls {
				if d, is := declaration.(*ast.GenDecl); is && d.Tok == token.TYPE && len(d.Specs) == 1 {
					readStruct(texts, file.Name.Name, d.Doc, d.Specs[0].(*ast.TypeSpec))
				}
			}
		}
	}
	return texts, nil
}

func readStruct(texts help.Texts, pkg string, doc *ast.CommentGroup, declared *ast.TypeSpec) {
	block, isStruct := declared.Type.(*ast.StructType)
	if !isStruct {
		return
	}
	name := pkg + "." + declared.Name.Name
	for _, field := range block.Fields.List {
		if len(field.Names) == 0 {
			continue
		}
		if field.Tag == nil {
			return
		}
		// A comment starts with the Go name, which a user knows by its key.
		key, text := reflect.StructTag(strings.Trim(field.Tag.Value, "`")).Get("json"), oneLine(field.Doc)
		if rest, named := strings.CutPrefix(text, field.Names[0].Name+" "); named {
			text = "`" + key + "` " + rest
		}
		if key != "-" {
			texts[name+"."+field.Names[0].Name] = text
		}
	}
	if doc != nil {
		texts[name] = oneLine(doc)
	}
}

func oneLine(doc *ast.CommentGroup) string { return strings.Join(strings.Fields(doc.Text()), " ") }
