package proxmox

import (
	"maps"
	"slices"
)

// Request is a call that the simulator got.
type Request struct {
	// Path has no /api2/json before it.
	Method, Path string
	// Params are those of the query and the body.
	Params map[string]string
	// Token is the id of the token, if it was accepted.
	Token string
	// Status is 0 for a call that didn't run.
	Status int
	Error  string
	Fault  Fault
}

// VM is a snapshot of a guest.
type VM struct {
	ID               int
	Name, Node, Pool string
	Running          bool
	// Container is set for one. Its Name is its hostname.
	Container bool
	// Config is what is in force. Pending is what waits for a restart, with "" for a deletion.
	Config, Pending map[string]string
	// Boots counts its starts.
	Boots int
	// BootProblem says why a running VM has no live guest. Proxmox doesn't notice such things.
	BootProblem string
	// Guest is what the Booter returned, while it runs.
	Guest Guest
}

// Volume is a snapshot of a disk, an ISO or a file to import.
type Volume struct {
	// ID is storage:name.
	ID string
	// Node is empty on shared storage.
	Node string
	// Content is images, rootdir, iso, import or vztmpl.
	Content string
	Size    int64
	// Owner is the VM id in a disk's name.
	Owner int
	// Path is the file with its bytes, and stays the same when the volume is renamed.
	// A disk has one once a guest has used it.
	Path string
}

// Task is a snapshot of a task.
type Task struct {
	UPID, Type, ID string
	// Exit is empty while it runs.
	Exit string
	Log  []string
}

// Requests lists all calls so far, in order.
func (s *Simulator) Requests() []Request {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.Clone(s.requests)
}

// VMs lists the guests, templates included, by id.
func (s *Simulator) VMs() []VM {
	s.mu.Lock()
	defer s.mu.Unlock()
	var list []VM
	for _, v := range s.vmsOn(nil) {
		snapshot := VM{
			ID: v.id, Name: v.config[v.kind.nameOption], Container: v.kind == lxc, Node: v.node.Name, Pool: v.pool, Boots: v.boots,
			Config: maps.Clone(v.config), Pending: maps.Clone(v.pending),
		}
		for option := range v.deleting {
			snapshot.Pending[option] = ""
		}
		if v.run != nil {
			snapshot.Running, snapshot.BootProblem, snapshot.Guest = true, v.run.problem, v.run.guest
		}
		list = append(list, snapshot)
	}
	return list
}

// VM finds a guest by id.
func (s *Simulator) VM(id int) (VM, bool) {
	for _, v := range s.VMs() {
		if v.ID == id {
			return v, true
		}
	}
	return VM{}, false
}

// Volumes lists the volumes of these content types on every storage, or all volumes if none is named.
func (s *Simulator) Volumes(content ...string) []Volume {
	s.mu.Lock()
	defer s.mu.Unlock()
	var list []Volume
	for _, n := range s.nodes {
		for _, st := range n.stores {
			for _, vol := range st.list() {
				if st.node != n.Name || content != nil && !slices.Contains(content, vol.content) {
					continue
				}
				snapshot := Volume{ID: vol.id(), Content: vol.content, Size: vol.size, Owner: vol.owner, Path: vol.dataPath()}
				if !st.Shared {
					snapshot.Node = n.Name
				}
				list = append(list, snapshot)
			}
		}
	}
	return list
}

// Tasks lists all tasks so far, in order.
func (s *Simulator) Tasks() []Task {
	s.mu.Lock()
	defer s.mu.Unlock()
	list := make([]Task, len(s.tasks))
	for i, t := range s.tasks {
		list[i] = Task{UPID: t.UPID, Type: t.Type, ID: t.ID, Exit: t.exit, Log: slices.Clone(t.log)}
	}
	return list
}

// PeakAllocations is the most volumes that were ever being made at once, waits for a storage's lock included.
func (s *Simulator) PeakAllocations() int {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.peakAllocating
}
