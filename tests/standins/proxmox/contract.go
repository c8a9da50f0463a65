package proxmox

import (
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"strconv"
	"strings"
)

// Contract is Proxmox's published description of its API. The files are not part of this project.
type Contract struct {
	name string
	// routes holds the parameters by path and then by method.
	routes map[string]map[string]schema
}

// ContractPath is where a version's contract lies, if the checkout has ../shared/contracts beside it.
// It looks for the checkout from the working directory upwards.
func ContractPath(version Version) string {
	root, _ := os.Getwd()
	for root != filepath.Dir(root) {
		if _, err := os.Stat(filepath.Join(root, "go.mod")); err == nil {
			break
		}
		root = filepath.Dir(root)
	}
	return filepath.Join(root, "..", "shared", "contracts", "pve-api-"+string(version)+".json")
}

// LoadContract reads a pve-api-*.json. Where there is none, the error is fs.ErrNotExist.
func LoadContract(path string) (*Contract, error) {
	data, err := os.ReadFile(path)
	if err != nil {
		return nil, err
	}
	var file struct {
		Paths map[string]map[string]struct {
			Parameters struct{ Properties schema }
		}
	}
	if err := json.Unmarshal(data, &file); err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	contract := &Contract{name: filepath.Base(path), routes: map[string]map[string]schema{}}
	for template, methods := range file.Paths {
		contract.routes[template] = map[string]schema{}
		for method, spec := range methods {
			contract.routes[template][method] = spec.Parameters.Properties
		}
	}
	return contract, nil
}

// Check reports every request that the contract doesn't allow.
func (c *Contract) Check(requests []Request) error {
	var all []error
	for _, request := range requests {
		if err := c.check(request); err != nil {
			all = append(all, fmt.Errorf("%s: %s %s: %w", c.name, request.Method, request.Path, err))
		}
	}
	return errors.Join(all...)
}

func (c *Contract) check(request Request) error {
	var methods map[string]schema
	var given values
	for template, candidate := range c.routes {
		// A literal segment wins over a placeholder.
		if inPath, ok := matchPath(template, request.Path); ok && (given == nil || len(inPath) < len(given)) {
			methods, given = candidate, inPath
		}
	}
	params, ok := methods[request.Method]
	if !ok {
		return errors.New("no such route")
	}
	maps.Copy(given, request.Params)
	return badParams(params.check(given))
}

// perlNumber is a number in JSON that Perl wrote, where it may also be a string or a boolean.
type perlNumber float64

// UnmarshalJSON implements json.Unmarshaler.
func (n *perlNumber) UnmarshalJSON(data []byte) error {
	value, err := strconv.ParseFloat(strings.NewReplacer(`"`, "", "true", "1", "false", "0", "null", "0").Replace(string(data)), 64)
	*n = perlNumber(value)
	return err
}

var fromPerlPattern = strings.NewReplacer("(?^:", "(?:", "(?^", "(?", "{,", "{0,")

// UnmarshalJSON reads a parameter as a contract describes it.
func (p *param) UnmarshalJSON(data []byte) error {
	var spec struct {
		Type, Pattern, Requires, Alias, KeyAlias string
		Optional, MaxLength                      perlNumber
		DefaultKey                               perlNumber `json:"default_key"`
		Minimum, Maximum                         *perlNumber
		Enum                                     []json.RawMessage
		Format                                   json.RawMessage
	}
	if err := json.Unmarshal(data, &spec); err != nil {
		return err
	}
	*p = param{
		kind: spec.Type, required: spec.Optional == 0 && spec.Alias == "", requires: spec.Requires,
		min: (*float64)(spec.Minimum), max: (*float64)(spec.Maximum), maxLen: int(spec.MaxLength),
		pattern: fromPerlPattern.Replace(spec.Pattern), isDefaultKey: spec.DefaultKey != 0, alias: spec.Alias, keyAlias: spec.KeyAlias,
	}
	for _, word := range spec.Enum {
		p.enum = append(p.enum, strings.Trim(string(word), `"`))
	}
	if spec.Format == nil || json.Unmarshal(spec.Format, &p.format) == nil {
		return nil
	}
	return json.Unmarshal(spec.Format, &p.keys)
}
