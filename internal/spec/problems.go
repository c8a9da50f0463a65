package spec

import (
	"fmt"
	"slices"
	"strings"

	"github.com/agext/levenshtein"
)

// Path locates a value in a stack's config, as in site:clusters.prod.servers.cpus.
type Path string

// Root is the path of a top-level key.
func Root(key string) Path { return Path(Namespace + ":" + key) }

// Key descends into maps, quoting a key as `pulumi config set --path` needs it.
func (p Path) Key(keys ...string) Path {
	for _, key := range keys {
		switch {
		case p == "":
			p = Root(key)
		case key == "" || strings.ContainsAny(key, ".[]\" \t\r\n"):
			p += Path(fmt.Sprintf("[%q]", key))
		default:
			p += Path("." + key)
		}
	}
	return p
}

// Index descends into a list.
func (p Path) Index(i int) Path { return p + Path(fmt.Sprintf("[%d]", i)) }

// Problem is one thing wrong with a stack, and what to do about it.
type Problem struct {
	Path Path
	What string
	Fix  string
}

func (p Problem) String() string {
	return fmt.Sprintf("%s: %s\n  %s", p.Path, p.What, strings.ReplaceAll(p.Fix, "\n", "\n  "))
}

// Problems is all that is wrong with a stack.
type Problems []Problem

// Add records a problem.
func (ps *Problems) Add(path Path, what, fix string) {
	*ps = append(*ps, Problem{path, what, fix})
}

// Err returns the problems as one error, each once, or nil if there are none.
func (ps Problems) Err() error {
	if len(ps) == 0 {
		return nil
	}
	seen := map[Problem]bool{}
	return slices.DeleteFunc(slices.Clone(ps), func(p Problem) bool {
		repeated := seen[p]
		seen[p] = true
		return repeated
	})
}

func (ps Problems) Error() string {
	lines := make([]string, len(ps))
	for i, p := range ps {
		lines[i] = p.String()
	}
	return strings.Join(lines, "\n")
}

// Then appends later problems, but for those at or below a path that already has one:
// a value that could not be read is not also reported as missing.
func (ps Problems) Then(later Problems) Problems {
	failed := map[Path]bool{}
	for _, p := range ps {
		failed[p.Path] = true
	}
	for _, p := range later {
		covered := failed[p.Path]
		for i, c := range p.Path {
			covered = covered || (c == '.' || c == '[') && failed[p.Path[:i]]
		}
		if !covered {
			ps = append(ps, p)
		}
	}
	return ps
}

// Nearest returns the known word that is most like the typed one, or "" if none is known.
func Nearest(typed string, known []string) string {
	const longestCompared = 64
	typed = strings.ToLower(typed[:min(len(typed), longestCompared)])
	nearest, best := "", -1.0
	for _, word := range known {
		if score := levenshtein.Match(typed, strings.ToLower(word), nil); score > best {
			nearest, best = word, score
		}
	}
	return nearest
}
