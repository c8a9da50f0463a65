// Package config reads k3s's configuration files, flags and variables as k3s does.
package config

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"log"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"time"

	// Version 2, as in k3s: an unquoted 0644 is a number there, and `no` a boolean.
	"go.yaml.in/yaml/v2"
)

const (
	defaultFile    = "/etc/rancher/k3s/config.yaml"
	defaultDataDir = "/var/lib/rancher/k3s"
)

// values holds each flag's occurrences, in order.
type values map[string][]string

// Load merges the configuration files, the command line and the environment.
func Load(role Role, args []string) (*Settings, error) {
	commandLine, err := parseArgs(role, args)
	if err != nil {
		return nil, err
	}
	files, err := readFiles(cmp.Or(commandLine.text("config"), os.Getenv("K3S_CONFIG_FILE"), defaultFile))
	if err != nil {
		return nil, err
	}
	merged := values{}
	for key, items := range files {
		if _, _, known := lookup(role, key); !known && role == Server {
			log.Printf("Unknown flag --%s found in config.yaml, skipping", key)
			continue
		}
		if err := merged.add(role, key, items...); err != nil {
			return nil, err
		}
	}
	for name, items := range commandLine {
		merged[name] = append(merged[name], items...)
	}
	for name, variable := range environment {
		if _, _, known := lookup(role, name); known && len(merged[name]) == 0 && os.Getenv(variable) != "" {
			if err := merged.add(role, name, os.Getenv(variable)); err != nil {
				return nil, err
			}
		}
	}
	return settle(merged)
}

func readFiles(path string) (values, error) {
	paths := []string{path}
	dropIns, err := os.ReadDir(path + ".d")
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, err
	}
	for _, entry := range dropIns {
		if ext := strings.ToLower(filepath.Ext(entry.Name())); !entry.IsDir() && (ext == ".yaml" || ext == ".yml") {
			paths = append(paths, filepath.Join(path+".d", entry.Name()))
		}
	}
	merged := values{}
	for _, file := range paths {
		if err := merged.readFile(file); err != nil && !errors.Is(err, fs.ErrNotExist) {
			return nil, fmt.Errorf("%s: %w", file, err)
		}
	}
	return merged, nil
}

func (v values) readFile(path string) error {
	data, err := os.ReadFile(path)
	if err != nil {
		return err
	}
	var document yaml.MapSlice
	if err := yaml.Unmarshal(data, &document); err != nil {
		return err
	}
	for _, item := range document {
		key, appends := strings.CutSuffix(fmt.Sprint(item.Key), "+")
		if !appends {
			v[key] = nil
		}
		switch value := item.Value.(type) {
		case nil:
			v[key] = append(v[key], "")
		case []any:
			for _, element := range value {
				v[key] = append(v[key], fmt.Sprint(element))
			}
		default:
			v[key] = append(v[key], fmt.Sprint(value))
		}
	}
	return nil
}

func parseArgs(role Role, args []string) (values, error) {
	parsed := values{}
	for i := 0; i < len(args); i++ {
		if !strings.HasPrefix(args[i], "-") {
			break
		}
		name, value, hasValue := strings.Cut(strings.TrimLeft(args[i], "-"), "=")
		if _, kind, known := lookup(role, name); known && !hasValue {
			switch {
			case kind == boolean:
				value = "true"
			case i+1 < len(args):
				i++
				value = args[i]
			default:
				return nil, fmt.Errorf("flag needs an argument: -%s", name)
			}
		}
		if err := parsed.add(role, name, value); err != nil {
			return nil, err
		}
	}
	return parsed, nil
}

func (v values) add(role Role, key string, items ...string) error {
	name, kind, known := lookup(role, key)
	for _, item := range items {
		if !known {
			return fmt.Errorf("flag provided but not defined: -%s", key)
		}
		var err error
		switch kind {
		case boolean:
			var on bool
			on, err = strconv.ParseBool(item)
			if err == nil {
				item = strconv.FormatBool(on)
			}
		case number:
			_, err = strconv.ParseInt(item, 0, 64)
		case duration:
			_, err = time.ParseDuration(item)
		case text, list:
		}
		if err != nil {
			return fmt.Errorf("invalid value %q for flag -%s: parse error", item, key)
		}
		v[name] = append(v[name], item)
	}
	return nil
}

// text is the last value given.
func (v values) text(name string) string {
	if len(v[name]) == 0 {
		return ""
	}
	return v[name][len(v[name])-1]
}

func (v values) on(name string) bool { return v.text(name) == "true" }

// split flattens a list whose items may themselves be comma-separated.
func (v values) split(name string) []string {
	items := strings.Split(strings.Join(v[name], ","), ",")
	for i := range items {
		items[i] = strings.TrimSpace(items[i])
	}
	return slices.DeleteFunc(items, func(item string) bool { return item == "" })
}
