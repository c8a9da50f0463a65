package plan

import (
	"cmp"
	"fmt"
	"regexp"
	"strconv"
	"strings"

	"golang.org/x/mod/semver"
)

// Version is a release in its v1.2.3 form, with any pre-release and k3s's +k3s1.
type Version string

var (
	versionPattern    = regexp.MustCompile(`^v\d{1,4}\.\d{1,4}\.\d{1,4}(-[0-9a-z.]+)?$`)
	k3sVersionPattern = regexp.MustCompile(`^v1\.\d{1,4}\.\d{1,4}(-rc\d+)?\+k3s\d{1,3}$`)
)

func withV(text string) string { return "v" + strings.TrimPrefix(strings.ToLower(text), "v") }

// VersionOf reads a version that is known to be good, with or without its v.
func VersionOf(text string) Version {
	if text == "" {
		return ""
	}
	return Version(withV(text))
}

func parseVersion(text string) (Version, error) {
	v := withV(text)
	if !versionPattern.MatchString(v) || !semver.IsValid(v) {
		return "", mistake{fmt.Sprintf("%q is not a full version.", text), "Write all three numbers, such as 1.20.0."}
	}
	return Version(v), nil
}

func parseK3sVersion(text string) (Version, error) {
	v := withV(text)
	if k3sVersionPattern.MatchString(v) && semver.IsValid(v) {
		return Version(v), nil
	}
	example := "v1.36.5+k3s1"
	if bare := strings.TrimSuffix(v, "-k3s1"); k3sVersionPattern.MatchString(bare + "+k3s1") {
		example = bare + "+k3s1"
	}
	return "", mistake{fmt.Sprintf("%q is not the name of a k3s release.", text), "Write it in full, such as " + example + "."}
}

// Bare is the version without its v, as Helm charts have it.
func (v Version) Bare() string { return strings.TrimPrefix(string(v), "v") }

// Minor is the second number.
func (v Version) Minor() int {
	_, minor, _ := strings.Cut(semver.MajorMinor(string(v)), ".")
	n, _ := strconv.Atoi(minor)
	return n
}

// Compare orders versions. Unlike semantic versioning, it counts +k3s2 as later than +k3s1.
func (v Version) Compare(other Version) int {
	return cmp.Or(semver.Compare(string(v), string(other)), cmp.Compare(v.k3sBuild(), other.k3sBuild()))
}

func (v Version) k3sBuild() int {
	n, _ := strconv.Atoi(strings.TrimPrefix(semver.Build(string(v)), "+k3s"))
	return n
}
