package proxmox

import (
	"errors"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"unicode/utf8"
)

// schema is the parameters of a route, or the keys of a property string.
// A name that ends in [n] stands for a numbered family.
type schema map[string]param

type param struct {
	kind     string // string, integer, number or boolean
	required bool
	enum     []string
	min, max *float64
	maxLen   int
	pattern  string
	format   string
	requires string
	// keys makes the value a property string: "a=1,b=2".
	keys schema
	// isDefaultKey is set on the key whose name may be left out.
	isDefaultKey bool
	// alias is the key that this one is another name for, and keyAlias the key that takes its name as a value.
	alias, keyAlias string
}

var (
	text    = param{kind: "string"}
	integer = param{kind: "integer"}
	number  = param{kind: "number"}
	boolean = param{kind: "boolean"}
)

func oneOf(words string) param      { return param{kind: "string", enum: strings.Fields(words)} }
func formatted(format string) param { return param{kind: "string", format: format} }
func matching(pattern string) param { return param{kind: "string", pattern: pattern} }
func properties(keys schema) param  { return param{kind: "string", keys: keys} }

func (p param) must() param                  { p.required = true; return p }
func (p param) unnamed() param               { p.isDefaultKey = true; return p }
func (p param) from(least float64) param     { p.min = &least; return p }
func (p param) to(most float64) param        { p.max = &most; return p }
func (p param) upTo(length int) param        { p.maxLen = length; return p }
func (p param) as(format string) param       { p.format = format; return p }
func (p param) alongWith(other string) param { p.requires = other; return p }

func (s schema) with(more schema) schema {
	all := schema{}
	maps.Copy(all, s)
	maps.Copy(all, more)
	return all
}

var (
	numbered = regexp.MustCompile(`^([a-z]+)(0|[1-9]\d*)$`)
	// slots is how many members each numbered family has.
	slots = map[string]int{
		"ide": 4, "sata": 6, "scsi": 31, "virtio": 16, "unused": 256, "net": 32, "ipconfig": 32,
		"serial": 4, "parallel": 3, "numa": 8, "usb": 14, "hostpci": 16, "virtiofs": 10,
	}
)

// family is "scsi" for scsi3, and the name itself where it has no number.
func family(name string) string {
	if m := numbered.FindStringSubmatch(name); m != nil {
		if index, err := strconv.Atoi(m[2]); err == nil && index < slots[m[1]] {
			return m[1]
		}
	}
	return name
}

func (s schema) lookup(name string) (param, bool) {
	if family(name) != name {
		name = family(name) + "[n]"
	} else if strings.HasSuffix(name, "[n]") {
		return param{}, false
	}
	p, ok := s[name]
	return p, ok
}

// check returns what is wrong with each value.
func (s schema) check(given values) map[string]string {
	problems := map[string]string{}
	for name, value := range given {
		p, ok := s.lookup(name)
		if !ok {
			problems[name] = "property is not defined in schema and the schema does not allow additional properties"
		} else if err := p.check(value); err != nil {
			problems[name] = err.Error()
		} else if p.requires != "" && !given.has(p.requires) {
			problems[p.requires] = fmt.Sprintf("missing property - '%s' requires this property", name)
		}
	}
	for name, p := range s {
		if p.required && !given.has(name) {
			problems[name] = "property is missing and it is not optional"
		}
	}
	return problems
}

var kinds = map[string]*regexp.Regexp{
	"boolean": regexp.MustCompile(`^[01]$`),
	"integer": regexp.MustCompile(`^[+-]?\d+$`),
	"number":  regexp.MustCompile(`^[+-]?(\d+\.\d+|\d+\.|\.\d+|\d+)([eE][+-]?\d+)?$`),
}

func (p param) check(value string) error {
	amount, _ := strconv.ParseFloat(value, 64)
	switch shape := kinds[p.kind]; {
	case shape != nil && !shape.MatchString(value):
		return fmt.Errorf("type check ('%s') failed - got '%s'", p.kind, value)
	case p.enum != nil && !slices.Contains(p.enum, value):
		return fmt.Errorf("value '%s' does not have a value in the enumeration '%s'", value, strings.Join(p.enum, ", "))
	case p.min != nil && amount < *p.min:
		return fmt.Errorf("value must have a minimum value of %.0f", *p.min)
	case p.max != nil && amount > *p.max:
		return fmt.Errorf("value must have a maximum value of %.0f", *p.max)
	case p.maxLen > 0 && utf8.RuneCountInString(value) > p.maxLen:
		return fmt.Errorf("value may only be %d characters long", p.maxLen)
	}
	if p.pattern != "" {
		if ok, err := regexp.MatchString("^(?:"+p.pattern+")$", value); err != nil {
			return fmt.Errorf("can't check the pattern: %w", err)
		} else if !ok {
			return errors.New("value does not match the regex pattern")
		}
	}
	err := checkFormat(p.format, value)
	if p.keys != nil {
		_, err = p.keys.parse(value)
	}
	if err != nil {
		return fmt.Errorf("invalid format - %w", err)
	}
	return nil
}

// parse reads and checks a property string.
func (s schema) parse(list string) (values, error) {
	found := values{}
	for part := range strings.SplitSeq(list, ",") {
		if strings.TrimSpace(part) == "" {
			continue
		}
		key, value, named := strings.Cut(part, "=")
		if !named {
			if key, value = s.defaultKey(), part; key == "" {
				return nil, errors.New("value without key, but schema does not define a default key")
			}
		}
		if p := s[key]; p.alias != "" {
			if p.keyAlias != "" {
				found[p.keyAlias] = key
			}
			key = p.alias
		}
		if value == "" {
			return nil, fmt.Errorf("missing key in comma-separated list property: %s", part)
		}
		if found.has(key) {
			return nil, fmt.Errorf("duplicate key in comma-separated list property: %s", key)
		}
		if s[key].kind == "boolean" && (isTrue(value) || isFalse(value)) {
			value = digit(isTrue(value))
		}
		found[key] = value
	}
	if problems := s.check(found); len(problems) > 0 {
		return nil, &apiError{message: "format error", fields: problems}
	}
	return found, nil
}

func (s schema) defaultKey() string {
	for name, p := range s {
		if p.isDefaultKey {
			return name
		}
	}
	return ""
}

// printAfter writes a property string as Proxmox does: the lead, then the other keys in order.
func (v values) printAfter(lead string, omit ...string) string {
	for _, key := range sortedKeys(v) {
		if !slices.Contains(omit, key) {
			lead += "," + key + "=" + v[key]
		}
	}
	return lead
}

func isTrue(word string) bool {
	return slices.Contains([]string{"1", "on", "yes", "true"}, strings.ToLower(word))
}

func isFalse(word string) bool {
	return slices.Contains([]string{"0", "off", "no", "false"}, strings.ToLower(word))
}

func bit(set bool) int {
	if set {
		return 1
	}
	return 0
}

func digit(set bool) string { return strconv.Itoa(bit(set)) }
