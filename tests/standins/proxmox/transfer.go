package proxmox

import (
	"context"
	"crypto/md5"
	"crypto/sha1"
	"crypto/sha256"
	"crypto/sha512"
	"crypto/tls"
	"encoding/hex"
	"fmt"
	"hash"
	"io"
	"net"
	"net/http"
	"net/netip"
	"os"
	"path"
	"regexp"
	"strings"
	"syscall"
	"time"
)

var (
	// extensions give a file's format, by content type and the end of its name.
	extensions = map[string]map[string]string{
		"iso":    {".iso": "iso", ".img": "iso"},
		"vztmpl": {".tar.gz": "tgz", ".tar.xz": "txz", ".tar.zst": "tzst", ".tar.bz2": "tbz2", ".tar": "tar"},
		"import": {".ova": "ova", ".qcow2": "qcow2", ".raw": "raw", ".vmdk": "vmdk"},
	}
	hashes = map[string]func() hash.Hash{
		"md5": md5.New, "sha1": sha1.New, "sha224": sha256.New224, "sha256": sha256.New, "sha384": sha512.New384, "sha512": sha512.New,
	}
	unsafeInName = regexp.MustCompile(`[^A-Za-z0-9_.-]`)
)

func fileFormat(content, file string) (string, bool) {
	for extension, format := range extensions[content] {
		if strings.HasSuffix(file, extension) {
			return format, true
		}
	}
	return "", false
}

// destination is the volume that an upload or a download is to become.
func (c *call) destination() (*volume, error) {
	return c.newFile(c.params["storage"], c.params["content"], c.params["filename"])
}

func (c *call) newFile(storage, content, name string) (*volume, error) {
	st, err := c.store(c.node, storage)
	if err != nil {
		return nil, err
	}
	file := unsafeInName.ReplaceAllString(path.Base(name), "_")
	format, ok := fileFormat(content, file)
	switch {
	case !st.hasFiles():
		return nil, die("can't upload to storage type '%s', not a file based storage!", st.Type)
	case !st.holds(content):
		return nil, die("storage '%s' is not configured for content-type '%s'", st.Name, content)
	case !ok, format == "tar" && c.opts.Version == V8:
		return nil, badParam("filename", "wrong file extension")
	}
	return &volume{store: st, volumeName: volumeName{name: content + "/" + file, content: content, format: format}}, nil
}

func (c *call) uploadFile() (any, error) {
	vol, err := c.destination()
	if err != nil {
		return nil, err
	}
	if c.upload == nil {
		return nil, die("missing temporary file name")
	}
	file := c.upload.path + ".kept"
	if err := os.Rename(c.upload.path, file); err != nil {
		return nil, err
	}
	return c.forkOn(c.nodes[0], "imgcopy", "", func(c *call) error {
		c.logf("starting file import from: /var/tmp/pveupload-%x", c.task.PID)
		return c.install(vol, file)
	}).UPID, nil
}

func (c *call) mayDownload() error {
	if err := c.need("/storage/"+c.params["storage"], "Datastore.AllocateTemplate"); err != nil {
		return err
	}
	if c.may("/nodes/"+c.params["node"], "Sys.AccessNetwork") || c.may("/", "Sys.Audit") && c.may("/", "Sys.Modify") {
		return nil
	}
	return errDenied
}

func (c *call) downloadFile() (any, error) {
	vol, err := c.destination()
	if err != nil {
		return nil, err
	}
	if c.params.has("compression") {
		if vol.content != "iso" {
			return nil, die("decompression not supported for %s", vol.content)
		}
		return nil, notImplemented("the simulator doesn't decompress")
	}
	return c.fork("download", path.Base(vol.name), func(c *call) error {
		if existing := vol.store.volumes[vol.name]; existing != nil {
			return c.acceptExisting(existing)
		}
		c.logf("downloading %s to %s", c.params["url"], vol.name)
		var file string
		if err := c.unlocked(func() (err error) { file, err = c.fetch(); return err }); err != nil {
			c.logf("%v", err)
			return die("download failed: exit code 8")
		}
		return c.install(vol, file)
	}), nil
}

func (c *call) acceptExisting(vol *volume) error {
	if !c.params.has("checksum") {
		return die("refusing to override existing file '%s'", vol.name)
	}
	if err := c.verify(vol.dataPath()); err != nil {
		c.logf("%v", err)
		return die("checksum mismatch, refusing to override existing file '%s'", vol.name)
	}
	c.logf("file already exists with the expected checksum, no need to download")
	return nil
}

func (c *call) fetch() (string, error) {
	ctx, cancel := context.WithTimeout(c.ctx, 5*time.Minute)
	defer cancel()
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, c.params["url"], http.NoBody)
	if err != nil {
		return "", err
	}
	client := http.Client{Transport: &http.Transport{
		DialContext:       dialNearby,
		DisableKeepAlives: true,
		TLSClientConfig:   &tls.Config{RootCAs: c.opts.RootCAs, InsecureSkipVerify: c.params["verify-certificates"] == "0"},
	}}
	response, err := client.Do(request)
	if err != nil {
		return "", err
	}
	defer func() { _ = response.Body.Close() }()
	if response.StatusCode != http.StatusOK {
		return "", fmt.Errorf("HTTP request sent, awaiting response... %s", response.Status)
	}
	return c.spool(response.Body)
}

// dialNearby keeps downloads on loopback, except in the lab, which has no way out.
func dialNearby(ctx context.Context, network, address string) (net.Conn, error) {
	host, _, _ := net.SplitHostPort(address)
	if ip, _ := netip.ParseAddr(host); !inLab() && !ip.IsLoopback() && host != "localhost" {
		return nil, fmt.Errorf("connecting to %s: %w", address, syscall.ENETUNREACH)
	}
	return new(net.Dialer).DialContext(ctx, network, address)
}

func inLab() bool { return os.Getenv("K3SVM_LAB") != "" }

// install checks a received file and makes it the volume, in place of any of that name.
func (c *call) install(vol *volume, file string) error {
	defer func() { _ = os.Remove(file) }()
	if err := c.verify(file); err != nil {
		return err
	}
	info, err := os.Stat(file)
	if err != nil {
		return err
	}
	if vol.size = info.Size(); vol.size > vol.store.Size-vol.store.used() {
		return die("write failed: No space left on device")
	}
	if vol.content == "import" {
		if _, vol.bootable, err = probeImage(file, vol.format); err != nil {
			return err
		}
	}
	if vol.content == "iso" {
		vol.bootable = hasAt(file, bootRecordAt, bootRecord)
	}
	if err := c.add(vol); err != nil {
		return err
	}
	return os.Rename(file, vol.dataPath())
}

func (c *call) verify(path string) error {
	if !c.params.has("checksum") {
		return nil
	}
	return c.unlocked(func() error {
		file, err := os.Open(path)
		if err != nil {
			return err
		}
		defer func() { _ = file.Close() }()
		sum := hashes[c.params["checksum-algorithm"]]()
		if _, err := io.Copy(sum, file); err != nil {
			return err
		}
		if got := hex.EncodeToString(sum.Sum(nil)); !strings.EqualFold(got, c.params["checksum"]) {
			return die("checksum mismatch: got '%s' != expect '%s'", got, c.params["checksum"])
		}
		return nil
	})
}
