package proxmox

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"
)

type task struct {
	UPID      string `json:"upid"`
	Node      string `json:"node"`
	PID       int    `json:"pid"`
	PStart    int    `json:"pstart"`
	StartTime int64  `json:"starttime"`
	Type      string `json:"type"`
	ID        string `json:"id"`
	User      string `json:"user"`
	TokenID   string `json:"tokenid,omitempty"`

	owner    string
	log      []string
	warnings int
	// exit is empty while the task runs.
	exit    string
	endTime int64
}

// fork starts a task on the call's node and returns its UPID.
func (c *call) fork(kind string, id any, work func(*call) error) string {
	return c.forkOn(c.node, kind, id, work).UPID
}

func (c *call) forkOn(n *node, kind string, id any, work func(*call) error) *task {
	t := &task{
		Node: n.Name, PID: 0x1000 + len(c.tasks), PStart: 0xA0000 + len(c.tasks), StartTime: time.Now().Unix(),
		Type: kind, ID: fmt.Sprint(id), owner: c.token.ID,
	}
	t.User, t.TokenID, _ = strings.Cut(t.owner, "!")
	t.UPID = fmt.Sprintf("UPID:%s:%08X:%08X:%08X:%s:%s:%s:", t.Node, t.PID, t.PStart, t.StartTime, t.Type, t.ID, t.owner)
	c.tasks = append(c.tasks, t)
	if c.ctx.Err() != nil {
		t.exit = "unexpected status"
		return t
	}

	worker := *c
	worker.task = t
	c.workers.Go(func() {
		worker.mu.Lock()
		defer worker.mu.Unlock()
		err := worker.pause(worker.opts.Timing.Task)
		if err == nil {
			err = work(&worker)
		}
		t.finish(err)
	})
	return t
}

func (t *task) finish(err error) {
	last := "TASK OK"
	switch {
	case err != nil:
		lines := strings.Split(err.Error(), "\n")
		t.exit, last = strings.Join(lines, " "), "TASK ERROR: "+strings.Join(lines, " ")
	case t.warnings > 0:
		t.exit = fmt.Sprint("WARNINGS: ", t.warnings)
		last = "TASK " + t.exit
	default:
		t.exit = "OK"
	}
	t.log, t.endTime = append(t.log, last), time.Now().Unix()
}

func (t *task) failed() bool {
	return t.exit != "" && t.exit != "OK" && !strings.HasPrefix(t.exit, "WARNINGS: ")
}

// linger waits some seconds for a task. One that ends in time is answered for with null, not its UPID.
func (c *call) linger(t *task, seconds int) (any, error) {
	for deadline := time.Now().Add(time.Duration(seconds) * time.Second); time.Now().Before(deadline); {
		if err := c.pause(pollInterval); err != nil {
			return nil, err
		}
		if t.failed() {
			return nil, die("%s", t.exit)
		}
		if t.exit != "" {
			return nil, nil
		}
	}
	return t.UPID, nil
}

func (c *call) logf(format string, args ...any) {
	if c.task != nil {
		c.task.log = append(c.task.log, fmt.Sprintf(format, args...))
	}
}

// warnf logs a warning that counts in the exit status. Many of Proxmox's don't, and use logf.
func (c *call) warnf(format string, args ...any) {
	if c.task != nil {
		c.logf("WARN: "+format, args...)
		c.task.warnings++
	}
}

func (c *call) findTask() (*task, error) {
	upid := c.params["upid"]
	if !strings.HasPrefix(upid, "UPID:") || strings.Count(upid, ":") != 8 {
		return nil, badParam("upid", "unable to parse worker upid")
	}
	for _, t := range c.tasks {
		if t.UPID != upid || t.Node != c.node.Name {
			continue
		}
		if !c.maySee(t) {
			return nil, denied("/nodes/"+t.Node, "Sys.Audit")
		}
		return t, nil
	}
	return nil, badParam("upid", "no such task")
}

func (c *call) maySee(t *task) bool {
	return t.owner == c.token.ID || c.may("/nodes/"+t.Node, "Sys.Audit")
}

type taskReply struct {
	*task
	Status     string `json:"status,omitempty"`
	ExitStatus string `json:"exitstatus,omitempty"`
	EndTime    int64  `json:"endtime,omitempty"`
}

func (c *call) getTaskStatus() (any, error) {
	t, err := c.findTask()
	if err != nil {
		return nil, err
	}
	if t.exit == "" {
		return taskReply{task: t, Status: "running"}, nil
	}
	return taskReply{task: t, Status: "stopped", ExitStatus: t.exit}, nil
}

func (c *call) getTaskLog() (any, error) {
	t, err := c.findTask()
	if err != nil {
		return nil, err
	}
	type line struct {
		Number int    `json:"n"`
		Text   string `json:"t"`
	}
	lines := []line{{1, "no content"}}
	for i, entry := range t.log {
		lines = append(lines[:i], line{i + 1, entry})
	}
	return page(lines, c.params), nil
}

// page applies start and limit. The limit is 50 unless given, and 0 means none.
func page[T any](items []T, params values) []T {
	items = items[min(params.number("start"), len(items)):]
	limit := params.number("limit")
	if !params.has("limit") {
		limit = 50
	}
	return items[:min(cmp.Or(limit, len(items)), len(items))]
}

func (c *call) listTasks() (any, error) {
	p, source := c.params, cmp.Or(c.params["source"], "archive")
	list := []taskReply{}
	for _, t := range slices.Backward(c.tasks) {
		switch {
		case t.Node != c.node.Name, !c.maySee(t):
		case source == "archive" && t.exit == "", source == "active" && t.exit != "":
		case p.has("vmid") && t.ID != p["vmid"], p.has("typefilter") && t.Type != p["typefilter"]:
		case !strings.Contains(t.owner, p["userfilter"]), p.flag("errors") && !t.failed(), t.StartTime < int64(p.number("since")):
		default:
			list = append(list, taskReply{task: t, Status: cmp.Or(t.exit, "RUNNING"), EndTime: t.endTime})
		}
	}
	return page(list, p), nil
}

func (c *call) listClusterTasks() (any, error) {
	list := []taskReply{}
	for _, t := range slices.Backward(c.tasks) {
		// Only the latest of those that have ended are kept.
		if c.maySee(t) && (t.exit == "" || len(list) < 25) {
			list = append(list, taskReply{task: t, Status: t.exit, EndTime: t.endTime})
		}
	}
	return list, nil
}
