package proxmox_test

import (
	"bytes"
	"cmp"
	"encoding/binary"
	"encoding/json"
	"fmt"
	"io"
	"mime/multipart"
	"net/http"
	"net/url"
	"strings"
	"testing"
	"time"

	"github.com/k3svm/k3svm/tests/standins/proxmox"
)

// client calls a simulator with lines such as "PUT /nodes/pve/qemu/100/config cores=2".
// ~ stands for /nodes/pve, and _ in a value for a space.
type client struct {
	*proxmox.Simulator
	t     *testing.T
	http  *http.Client
	token string
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func start(t *testing.T, opts proxmox.Options) *client {
	t.Helper()
	for _, d := range []*time.Duration{&opts.Timing.Task, &opts.Timing.Allocation, &opts.Timing.Refusal, &opts.Timing.Statistics} {
		*d = cmp.Or(*d, time.Microsecond)
	}
	sim, err := proxmox.Start(opts)
	must(t, err)
	t.Cleanup(func() { must(t, sim.Close()) })
	return &client{Simulator: sim, t: t, http: sim.Client(), token: sim.Token()}
}

func (c *client) as(acl ...proxmox.Grant) *client {
	token := proxmox.Token{ID: "ci@pve!test", Secret: "s", ACL: acl}
	must(c.t, c.SetToken(token))
	other := *c
	other.token = token.String()
	return &other
}

func grant(path, privileges string) proxmox.Grant {
	return proxmox.Grant{Path: path, Privileges: strings.Fields(privileges)}
}

// send returns the status line and the body, or the transport's error.
func (c *client) send(method, path, contentType string, body io.Reader) string {
	path = strings.Replace(path, "~", "/nodes/pve", 1)
	request, err := http.NewRequestWithContext(c.t.Context(), method, c.URL()+"/api2/json"+path, body)
	if err != nil {
		return err.Error()
	}
	request.Header.Set("Authorization", "PVEAPIToken="+c.token)
	request.Header.Set("Content-Type", contentType)
	response, err := c.http.Do(request)
	if err != nil {
		return "no answer: " + err.Error()
	}
	defer func() { _ = response.Body.Close() }()
	text, _ := io.ReadAll(response.Body)
	return response.Status + " " + string(text)
}

func (c *client) call(line string) string {
	words, form := strings.Fields(line), url.Values{}
	for _, word := range words[2:] {
		name, value, _ := strings.Cut(word, "=")
		form.Set(name, strings.ReplaceAll(value, "_", " "))
	}
	if words[0] == "GET" || words[0] == "DELETE" {
		return c.send(words[0], words[1]+"?"+form.Encode(), "", http.NoBody)
	}
	return c.send(words[0], words[1], "application/x-www-form-urlencoded", strings.NewReader(form.Encode()))
}

// settle follows a reply that is a UPID to "task " and its exit status.
func (c *client) settle(reply string) string {
	var started struct{ Data string }
	if json.Unmarshal([]byte(strings.TrimPrefix(reply, "200 OK ")), &started) != nil || !strings.HasPrefix(started.Data, "UPID:") {
		return reply
	}
	status := fmt.Sprintf("GET /nodes/%s/tasks/%s/status", strings.Split(started.Data, ":")[1], url.PathEscape(started.Data))
	for deadline := time.Now().Add(2 * time.Minute); time.Now().Before(deadline); time.Sleep(2 * time.Millisecond) {
		var task struct{ Data struct{ ExitStatus string } }
		_ = json.Unmarshal([]byte(strings.TrimPrefix(c.call(status), "200 OK ")), &task)
		if task.Data.ExitStatus != "" {
			return "task " + task.Data.ExitStatus
		}
	}
	return "the task didn't end"
}

// play runs lines of the form "CALL => PART OF THE OUTCOME". With ≠> the part must be missing from a success.
func (c *client) play(script string) {
	c.t.Helper()
	for line := range strings.Lines(strings.TrimSpace(script)) {
		call, want, present := strings.Cut(strings.TrimSpace(line), " => ")
		if !present {
			call, want, _ = strings.Cut(call, " ≠> ")
		}
		got := c.settle(c.call(call))
		if strings.Contains(got, want) != present || !present && !strings.HasPrefix(got, "200") {
			c.t.Errorf("%s\ngot %s", strings.TrimSpace(line), got)
		}
	}
}

func (c *client) expect(got, want string) {
	c.t.Helper()
	if !strings.Contains(got, want) {
		c.t.Errorf("got %q, want %q in it", got, want)
	}
}

// upload sends the fields, which are name and value in turn, and then the file.
func (c *client) upload(storage, name string, content []byte, fields ...string) string {
	var body bytes.Buffer
	form := multipart.NewWriter(&body)
	for i := 0; i < len(fields); i += 2 {
		must(c.t, form.WriteField(fields[i], fields[i+1]))
	}
	file, err := form.CreateFormFile("filename", name)
	must(c.t, err)
	_, _ = file.Write(content)
	must(c.t, form.Close())
	return c.settle(c.send("POST", storage+"/upload", form.FormDataContentType(), &body))
}

// stock uploads an image and a seed.
func (c *client) stock(networkConfig string) {
	c.t.Helper()
	c.expect(c.upload("~/storage/local", "debian.qcow2", proxmox.Image(3*proxmox.GiB), "content", "import"), "task OK")
	c.expect(c.upload("~/storage/local", "seed.iso", seedISO("cidata", networkConfig), "content", "iso"), "task OK")
}

// bootable are the options of a VM that boots from what stock uploads.
const bootable = `scsihw=virtio-scsi-single serial0=socket scsi0=local-lvm:0,import-from=local:import/debian.qcow2 ` +
	`scsi30=local:iso/seed.iso,media=cdrom`

func (c *client) volumes(content ...string) string {
	var ids []string
	for _, volume := range c.Volumes(content...) {
		ids = append(ids, volume.ID)
	}
	return fmt.Sprint(ids)
}

// seedISO is a plain ISO 9660 image with one sector for each file.
func seedISO(label, networkConfig string) []byte {
	const sector, rootAt = 2048, 18
	both := func(b []byte, n int) {
		binary.LittleEndian.PutUint32(b, uint32(n))
		binary.BigEndian.PutUint32(b[4:], uint32(n))
	}
	record := func(name string, at, size int, flags byte) []byte {
		r := make([]byte, (34+len(name))&^1)
		r[0], r[25], r[32] = byte(len(r)), flags, byte(len(name))
		both(r[2:], at)
		both(r[10:], size)
		copy(r[33:], name)
		return r
	}
	image := make([]byte, 64*sector)
	root := append(record("\x00", rootAt, sector, 2), record("\x01", rootAt, sector, 2)...)
	for i, file := range [][2]string{
		{"meta-data", "instance-id: one\nlocal-hostname: one\n"}, {"network-config", networkConfig}, {"user-data", "#cloud-config\n{}\n"},
	} {
		root = append(root, record(file[0], rootAt+1+i, len(file[1]), 0)...)
		copy(image[(rootAt+1+i)*sector:], file[1])
	}
	copy(image[rootAt*sector:], root)
	primary := image[16*sector:]
	copy(primary, "\x01CD001\x01")
	copy(primary[40:], fmt.Sprintf("%-32s", label))
	both(primary[80:], 64)
	binary.LittleEndian.PutUint16(primary[128:], sector)
	both(primary[132:], 10)
	primary[140], primary[881] = 30, 1
	copy(primary[156:], root[:34])
	copy(image[17*sector:], "\xffCD001\x01")
	return image
}
