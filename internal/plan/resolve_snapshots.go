package plan

import (
	"fmt"
	"strings"

	"github.com/robfig/cron/v3"

	"github.com/k3svm/k3svm/internal/spec"
)

var (
	parseBucket = matching(`^[a-z0-9][a-z0-9.-]{1,61}[a-z0-9]$`, "a bucket's name", "Write the bare name, and put a path inside it in folder.")
	parseS3Host = matching(`^[A-Za-z0-9.-]+(:\d{1,5})?$`, "a host", "Write host or host:port. k3s reaches it over HTTPS.")
)

func (r *resolver) resolveSnapshots(at spec.Path, given spec.Snapshots) Snapshots {
	s := Snapshots{
		Schedule:  parse(r, at.Key("schedule"), given.Schedule, parseSchedule),
		Retention: r.between(at.Key("retention"), given.Retention, 1, 10_000, 0),
	}
	if given.S3 == nil {
		return s
	}
	at, s.S3 = at.Key("s3"), new(*given.S3)
	s.S3.Endpoint = parse(r, at.Key("endpoint"), strings.TrimSuffix(strings.TrimPrefix(s.S3.Endpoint, "https://"), "/"), parseS3Host)
	require(r, at.Key("bucket"), s.S3.Bucket, "etcd", parseBucket)
	r.requireCredential(at.Key("accessKey"), s.S3.AccessKey)
	r.requireCredential(at.Key("secretKey"), s.S3.SecretKey)
	return s
}

// parseSchedule uses the parser that k3s uses, which would only log a bad schedule and take no snapshots.
func parseSchedule(text string) (string, error) {
	// The parser panics on a time zone with nothing after it.
	if !strings.Contains(text, "TZ=") || strings.Contains(text, " ") {
		if _, err := cron.ParseStandard(text); err == nil {
			return text, nil
		}
	}
	return "", mistake{fmt.Sprintf("%q is not a cron schedule.", text), `Write five fields in quotes, such as "0 */6 * * *".`}
}
