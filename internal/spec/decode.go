package spec

import (
	"encoding/json"
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strconv"
	"strings"

	"github.com/k3svm/k3svm/internal/secret"
)

// Encrypted stands for a Pulumi secret in config that was read without its passphrase.
const Encrypted = "[secret]"

// NotSecret is what is wrong with a Pulumi secret in a plain field.
const NotSecret = "this value is encrypted, but the field is no secret: it would show in the state and the outputs."

// NotKnown is what is wrong with a plain field whose value a preview doesn't have.
const NotKnown = "this value isn't known yet, and only a secret field can wait for one: all machines are planned before any is made."

// Decode reads a site from Pulumi's config values, keyed as in site:clusters. Pulumi hands over
// maps and lists as JSON and all else as bare text. Keys of other namespaces are not ours.
func Decode(config map[string]string) (Site, Problems) {
	var d decoder
	top := map[string]any{}
	for _, key := range slices.Sorted(maps.Keys(config)) {
		namespace, name, _ := strings.Cut(key, ":")
		switch {
		case namespace == Namespace:
			top[name] = parseValue(config[key])
		case slices.Contains(Keys(), name):
			d.Add(Path(key), "this key is outside the project's namespace, so it would be ignored.",
				fmt.Sprintf("Write %s.", Root(name)))
		}
	}
	site, problems := DecodeValues(top)
	return site, append(d.Problems, problems...)
}

// DecodeValues reads a site from values as encoding/json makes them, keyed as in clusters.
func DecodeValues(top map[string]any) (Site, Problems) {
	var d decoder
	var site Site
	d.decode("", top, reflect.ValueOf(&site).Elem())
	return site, d.Problems
}

// Keys lists the top-level config keys, without their namespace.
func Keys() []string {
	return slices.Sorted(maps.Keys(Fields(reflect.TypeFor[Site]())))
}

// Fields returns a config struct's fields by key, those of embedded structs included.
func Fields(t reflect.Type) map[string]reflect.StructField {
	fields := map[string]reflect.StructField{}
	for _, field := range reflect.VisibleFields(t) {
		if !field.Anonymous && field.Tag.Get("json") != "-" {
			fields[field.Tag.Get("json")] = field
		}
	}
	return fields
}

func parseValue(text string) any {
	var value any
	if json.Unmarshal([]byte(text), &value) == nil {
		switch value.(type) {
		case map[string]any, []any:
			return value
		}
	}
	return text
}

type decoder struct{ Problems }

func (d *decoder) decode(path Path, value any, into reflect.Value) {
	if value == Unknown && into.Type() != reflect.TypeFor[Credential]() || into.Kind() == reflect.Interface && holdsUnknown(value) {
		d.Add(path, NotKnown, "Give the value itself, or first make the resource that it comes from, with `pulumi up --target`.")
		return
	}
	if into.Kind() == reflect.Interface {
		if value != nil {
			into.Set(reflect.ValueOf(value))
		}
		return
	}
	// Pulumi turns a key with no value into null or empty text. That still chooses a block, as in `libvirt:`.
	if value == nil || value == "" {
		if into.Kind() == reflect.Pointer && into.Type().Elem().Kind() == reflect.Struct {
			into.Set(reflect.New(into.Type().Elem()))
		}
		return
	}
	if credential, ok := into.Addr().Interface().(*Credential); ok {
		d.credential(path, value, credential)
		return
	}
	if value == Encrypted {
		d.Add(path, NotSecret, "Set it again without --secret.")
		return
	}
	if text, isSingle := Text(value); isSingle && into.Type() == reflect.TypeFor[Command]() {
		value = map[string]any{"run": text}
	}
	switch into.Kind() {
	case reflect.Pointer:
		into.Set(reflect.New(into.Type().Elem()))
		d.decode(path, value, into.Elem())
	case reflect.Struct, reflect.Map:
		d.block(path, value, into)
	case reflect.Slice:
		items, isList := value.([]any)
		if !isList {
			items = []any{value}
		}
		into.Set(reflect.MakeSlice(into.Type(), len(items), len(items)))
		for i, item := range items {
			d.decode(path.Index(i), item, into.Index(i))
		}
	default:
		d.scalar(path, value, into)
	}
}

func (d *decoder) block(path Path, value any, into reflect.Value) {
	entries, ok := value.(map[string]any)
	if !ok {
		fix := "Write it as `name: value` lines, indented below this key."
		if into.Kind() == reflect.Struct {
			fix = "Indent its keys below it: " + strings.Join(slices.Sorted(maps.Keys(Fields(into.Type()))), ", ") + "."
		}
		// The value is not repeated: a secret may have been put in the wrong place.
		d.Add(path, fmt.Sprintf("this is %s, where a block of keys belongs.", shapeOf(value)), fix)
		return
	}
	keys := slices.Sorted(maps.Keys(entries))
	if into.Kind() == reflect.Map {
		into.Set(reflect.MakeMap(into.Type()))
		for _, key := range keys {
			item := reflect.New(into.Type().Elem()).Elem()
			d.decode(path.Key(key), entries[key], item)
			into.SetMapIndex(reflect.ValueOf(key), item)
		}
		return
	}
	fields := Fields(into.Type())
	for _, key := range keys {
		if field, known := fields[key]; known {
			d.decode(path.Key(key), entries[key], into.FieldByIndex(field.Index))
			continue
		}
		known := slices.Sorted(maps.Keys(fields))
		fix := fmt.Sprintf("Did you mean %s? The keys here are %s.", Nearest(key, known), strings.Join(known, ", "))
		if outer, inner, dotted := strings.Cut(key, "."); dotted && slices.Contains(known, outer) {
			fix = fmt.Sprintf("Indent %s below %s, as `pulumi config set --path` does.", inner, outer)
		}
		d.Add(path.Key(key), fmt.Sprintf("%q is not a known key.", key), fix)
	}
}

// Text spells a single value. It reports false for a list or a block.
func Text(value any) (string, bool) {
	switch v := value.(type) {
	case string:
		return v, true
	case bool:
		return strconv.FormatBool(v), true
	case float64:
		return strconv.FormatFloat(v, 'f', -1, 64), true
	default:
		return "", false
	}
}

func (d *decoder) scalar(path Path, value any, into reflect.Value) {
	text, isSingle := Text(value)
	if text = strings.TrimSpace(text); !isSingle {
		d.Add(path, fmt.Sprintf("this is %s, where a single value belongs.", shapeOf(value)),
			"Write one value. If it holds a colon or brackets, put it in quotes.")
		return
	}
	switch into.Kind() {
	case reflect.Int:
		n, err := strconv.ParseInt(text, 10, 32)
		if err != nil {
			d.Add(path, fmt.Sprintf("%q is not a whole number that fits here.", text), "Write digits only, such as 3.")
		}
		into.SetInt(n)
	case reflect.Bool:
		b, known := Booleans[strings.ToLower(text)]
		if !known {
			d.Add(path, fmt.Sprintf("%q is neither true nor false.", text), "Write true or false.")
		}
		into.SetBool(b)
	default:
		into.SetString(text)
	}
}

// Booleans are the words for true and false. They include YAML 1.1's, which people bring from Ansible.
var Booleans = map[string]bool{"true": true, "yes": true, "on": true, "false": false, "no": false, "off": false}

func (d *decoder) credential(path Path, value any, into *Credential) {
	if text, isSingle := Text(value); isSingle {
		into.Value = secret.Text(text)
		return
	}
	if v, isBlock := value.(map[string]any); isBlock {
		if name, ok := v["env"].(string); ok && name != "" && len(v) == 1 {
			d.decode(path.Key("env"), name, reflect.ValueOf(&into.Env).Elem())
			return
		}
	}
	d.Add(path, fmt.Sprintf("this is %s, where a secret belongs.", shapeOf(value)),
		fmt.Sprintf("Write {env: NAME}, or run `pulumi config set --secret --path '%s'`.", path))
}

func holdsUnknown(value any) bool {
	switch v := value.(type) {
	case map[string]any:
		return slices.ContainsFunc(slices.Collect(maps.Values(v)), holdsUnknown)
	case []any:
		return slices.ContainsFunc(v, holdsUnknown)
	default:
		return v == Unknown
	}
}

func shapeOf(value any) string {
	switch value.(type) {
	case map[string]any:
		return "a block of keys"
	case []any:
		return "a list"
	default:
		return "a single value"
	}
}
