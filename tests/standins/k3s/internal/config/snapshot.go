package config

import (
	"cmp"
	"errors"
	"flag"
	"fmt"
	"io"
	"log"
	"maps"
	"os"
	"slices"
	"strconv"
	"strings"
)

// Snapshots says how a snapshot is taken.
type Snapshots struct {
	Name      string
	Dir       string // empty for the default
	Compress  bool
	Retention int // 0 keeps all
	S3        bool
}

// SnapshotCommand is what `k3s etcd-snapshot` makes of its flags and the configuration files.
type SnapshotCommand struct {
	Snapshots
	// CompressSet is false where the server's own setting applies.
	CompressSet bool
	DataDir     string
	ServerURL   string
	Token       string
}

// snapshotFlags has one word for each flag: its spellings, the one that we use last.
var snapshotFlags = map[kind]string{
	boolean: `debug alsologtostderr snapshot-compress,etcd-snapshot-compress s3,etcd-s3
		s3-skip-ssl-verify,etcd-s3-skip-ssl-verify s3-insecure,etcd-s3-insecure`,
	number:   `snapshot-retention,etcd-snapshot-retention s3-retention,etcd-s3-retention`,
	duration: `s3-timeout,etcd-s3-timeout`,
	text: `c,config l,log node-name d,data-dir t,etcd-token s,etcd-server dir,etcd-snapshot-dir name
		s3-endpoint,etcd-s3-endpoint s3-endpoint-ca,etcd-s3-endpoint-ca s3-access-key,etcd-s3-access-key
		s3-secret-key,etcd-s3-secret-key s3-session-token,etcd-s3-session-token s3-bucket,etcd-s3-bucket
		s3-bucket-lookup-type,etcd-s3-bucket-lookup-type s3-region,etcd-s3-region s3-folder,etcd-s3-folder
		s3-proxy,etcd-s3-proxy s3-config-secret,etcd-s3-config-secret`,
}

// LoadSnapshotCommand puts the files' keys before the arguments, as k3s does. So an argument wins over
// a key that is spelled the same, and is refused beside a key that is its alias.
func LoadSnapshotCommand(args []string) (*SnapshotCommand, error) {
	v, err := parseSnapshotArgs(args)
	if err != nil {
		return nil, err
	}
	files, err := readFiles(cmp.Or(v.text("config"), os.Getenv("K3S_CONFIG_FILE"), defaultFile))
	if err != nil {
		return nil, err
	}
	var fromFiles []string
	known := snapshotFlagSet()
	for _, key := range slices.Sorted(maps.Keys(files)) {
		if known.Lookup(key) == nil {
			log.Printf("Unknown flag --%s found in config.yaml, skipping", key)
			continue
		}
		fromFiles = append(fromFiles, "--"+key+"="+files.text(key))
	}
	if v, err = parseSnapshotArgs(append(fromFiles, args...)); err != nil {
		return nil, err
	}
	return &SnapshotCommand{
		Snapshots: Snapshots{
			Name:     cmp.Or(v.text("name"), "on-demand"),
			Dir:      v.text("etcd-snapshot-dir"),
			Compress: v.on("etcd-snapshot-compress"),
			S3:       v.on("etcd-s3"),
		},
		CompressSet: v.text("etcd-snapshot-compress") != "",
		DataDir:     cmp.Or(v.text("data-dir"), defaultDataDir),
		ServerURL:   cmp.Or(v.text("etcd-server"), "https://"+SupervisorAddress),
		Token:       v.text("etcd-token"),
	}, nil
}

func snapshotFlagSet() *flag.FlagSet {
	set := flag.NewFlagSet("etcd-snapshot", flag.ContinueOnError)
	set.SetOutput(io.Discard)
	for kind, flags := range snapshotFlags {
		for _, name := range strings.Fields(strings.ReplaceAll(flags, ",", " ")) {
			switch kind {
			case boolean:
				set.Bool(name, false, "")
			case number:
				set.Int(name, 0, "")
			case duration:
				set.Duration(name, 0, "")
			case text, list:
				set.String(name, "", "")
			}
		}
	}
	return set
}

func parseSnapshotArgs(args []string) (values, error) {
	set := snapshotFlagSet()
	if err := set.Parse(args); err != nil {
		return nil, err
	}
	if set.NArg() > 0 {
		return nil, errors.New("this command does not take any arguments")
	}
	v := values{}
	set.Visit(func(f *flag.Flag) { v[f.Name] = []string{f.Value.String()} })
	for _, flags := range snapshotFlags {
		for spellings := range strings.FieldsSeq(flags) {
			short, long, aliased := strings.Cut(spellings, ",")
			if !aliased || v[short] == nil {
				continue
			}
			if v[long] != nil {
				return nil, fmt.Errorf("%s: %s %s", "Cannot use two forms of the same flag", long, short)
			}
			v[long] = v[short]
		}
	}
	return v, nil
}

func (s *Settings) settleSnapshots(v values) error {
	retention, err := strconv.ParseInt(cmp.Or(v.text("etcd-snapshot-retention"), "5"), 0, 0)
	if err != nil {
		return err
	}
	s.Snapshots = Snapshots{
		Name:      cmp.Or(v.text("etcd-snapshot-name"), "etcd-snapshot"),
		Dir:       v.text("etcd-snapshot-dir"),
		Compress:  v.on("etcd-snapshot-compress"),
		Retention: int(retention),
		S3:        v.on("etcd-s3"),
	}
	if !v.on("etcd-disable-snapshots") {
		s.SnapshotCron = cmp.Or(v.text("etcd-snapshot-schedule-cron"), "0 */12 * * *")
	}
	s.ClusterReset, s.RestorePath = v.on("cluster-reset"), v.text("cluster-reset-restore-path")
	switch {
	case s.RestorePath != "" && !s.ClusterReset:
		return errors.New("invalid flag use; --cluster-reset required with --cluster-reset-restore-path")
	case s.ClusterReset && s.ServerURL != "":
		return errors.New("cannot perform cluster-reset while server URL is set - remove server from configuration before resetting")
	default:
		return nil
	}
}
