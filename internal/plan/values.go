package plan

import (
	"crypto/sha256"
	"crypto/sha512"
	"encoding/hex"
	"fmt"
	"net/url"
	"regexp"
	"strings"
	"time"
	"unicode/utf8"
)

// mistake is a parser's complaint about a value, with its fix. The resolver adds the path.
type mistake struct{ what, fix string }

func (m mistake) Error() string { return m.what + " " + m.fix }

// Duration is a time limit.
type Duration time.Duration

func parseDuration(text string) (Duration, error) {
	d, err := time.ParseDuration(strings.ReplaceAll(text, " ", ""))
	if err != nil || d < time.Second {
		return 0, mistake{fmt.Sprintf("%q is not a time of a second or more.", text), "Write a number and s, m or h, such as 10m."}
	}
	return Duration(d), nil
}

// MarshalText lets previews show durations as people write them.
func (d Duration) MarshalText() ([]byte, error) { return []byte(time.Duration(d).String()), nil }

// UnmarshalText is the inverse of MarshalText.
func (d *Duration) UnmarshalText(text []byte) (err error) {
	*d, err = parseDuration(string(text))
	return err
}

// Checksum is sha256:<hex> or sha512:<hex>, in lower case.
type Checksum string

// ParseChecksum reads a digest with or without its algorithm.
func ParseChecksum(text string) (Checksum, error) {
	lower := strings.ToLower(text)
	digest := lower[strings.LastIndex(lower, ":")+1:]
	raw, err := hex.DecodeString(digest)
	algorithm := map[int]string{sha256.Size: "sha256", sha512.Size: "sha512"}[len(raw)]
	checksum := algorithm + ":" + digest
	if err != nil || algorithm == "" || lower != digest && lower != checksum {
		return "", mistake{fmt.Sprintf("%q is not a SHA-256 or SHA-512 checksum.", text), "Write sha256: and 64 hex digits, or sha512: and 128."}
	}
	return Checksum(checksum), nil
}

// Split returns the algorithm and the digest in hex.
func (c Checksum) Split() (algorithm, digest string) {
	algorithm, digest, _ = strings.Cut(string(c), ":")
	return algorithm, digest
}

// IsURL tells a download's URL from a local path.
func IsURL(source string) bool { return strings.Contains(source, "://") }

// parseSource reads where a download comes from: a URL with one of the schemes, or a local path.
func parseSource(text string, schemes ...string) (string, error) {
	if !IsURL(text) {
		return text, nil
	}
	u, err := url.Parse(text)
	switch {
	case err != nil:
		return "", mistake{"this is not a valid URL.", "Check it for spaces, a stray % or a bad port."}
	case u.User != nil:
		return "", mistake{"this URL holds a login, which would show in the state.", "Download the file yourself and give its path."}
	case u.Scheme == "file" && u.Host == "":
		return u.Path, nil
	}
	for _, scheme := range schemes {
		if u.Scheme == scheme && u.Host != "" {
			return text, nil
		}
	}
	return "", mistake{fmt.Sprintf("%q can't be downloaded.", text), "Write a local path, or a URL that starts with " + strings.Join(schemes, ":// or ") + "://."}
}

func parseDownload(text string) (string, error) { return parseSource(text, "https", "http") }

// Below names a file or folder inside a URL or a local folder.
func Below(source, name string) string {
	if IsURL(source) {
		// A k3s version holds a plus sign, which some servers would read as a space.
		name = strings.ReplaceAll(url.PathEscape(name), "+", "%2B")
	}
	return strings.TrimRight(source, "/") + "/" + name
}

var (
	labelPattern    = regexp.MustCompile(`^[a-z0-9]([a-z0-9-]{0,61}[a-z0-9])?$`)
	notLabelPattern = regexp.MustCompile(`[^a-z0-9]+`)
)

// parseHostname accepts what can be one label of a DNS name, as Kubernetes wants it.
func parseHostname(text string) (string, error) {
	const longest = 63
	switch {
	case labelPattern.MatchString(text):
		return text, nil
	case len(text) > longest:
		return "", mistake{fmt.Sprintf("%q has %d characters, and a hostname has at most %d.", text, len(text), longest), "Shorten it."}
	}
	fix := "Use a-z, 0-9 and inner hyphens"
	if like := strings.Trim(notLabelPattern.ReplaceAllString(strings.ToLower(text), "-"), "-"); like != "" && utf8.RuneCountInString(text) == len(text) {
		fix += ", as in " + like
	}
	return "", mistake{fmt.Sprintf("%q can't be part of a hostname.", text), fix + "."}
}

func parseDomain(text string) (string, error) {
	const longest = 189 // leaves room for any hostname in front
	domain := strings.ToLower(strings.TrimSuffix(text, "."))
	for label := range strings.SplitSeq(domain, ".") {
		if !labelPattern.MatchString(label) || len(domain) > longest {
			return "", mistake{fmt.Sprintf("%q is not a DNS domain.", text), "Write labels of a-z, 0-9 and hyphens, joined by dots, such as lab.example.net."}
		}
	}
	return domain, nil
}

// matching makes a parser that accepts what the pattern matches.
func matching(pattern, noun, fix string) func(string) (string, error) {
	re := regexp.MustCompile(pattern)
	return func(text string) (string, error) {
		if !re.MatchString(text) {
			return "", mistake{fmt.Sprintf("%q is not %s.", text, noun), fix}
		}
		return text, nil
	}
}
