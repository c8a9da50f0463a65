package proxmox

import (
	"maps"
	"sync"
	"time"

	"github.com/k3svm/k3svm/internal/once"
)

// registry is what this process has learnt about the VMs behind one endpoint.
type registry struct {
	mu     sync.Mutex
	places map[string]place
	// hints is where the lists have shown each name. Only the mark there says whose it is.
	hints map[string]place
	// listings is by storage and content, and written is when the last write ended.
	listings map[string]listing
	written  time.Time
	// marks has an entry for each VM whose config was read. That of a VM which isn't ours is empty.
	marks map[int]mark
	// locks orders the work on base images and on the VM that owns the data disks.
	locks once.Locks[string]
	// imports counts the machines that are being made from each image.
	imports map[string]int
	// downloaded holds the container templates that are ours, whether or not a mark says so yet. The images lock guards it.
	downloaded map[string]bool
}

var registries once.Results[[2]string, *registry]

func registryFor(endpoint, owner string) *registry {
	r, _ := registries.Get([2]string{endpoint, owner}, func() (*registry, error) {
		return &registry{
			places: map[string]place{}, hints: map[string]place{}, listings: map[string]listing{},
			marks: map[int]mark{}, imports: map[string]int{}, downloaded: map[string]bool{},
		}, nil
	})
	return r
}

func (r *registry) known(name string) (place, bool) {
	r.mu.Lock()
	defer r.mu.Unlock()
	at, isKnown := r.places[name]
	return at, isKnown
}

func (r *registry) remember(at place, m mark) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.marks[at.id] = m; m.machine != "" {
		r.places[m.machine] = at
	}
}

func (r *registry) markOf(id int) (mark, bool) {
	r.mu.Lock()
	defer r.mu.Unlock()
	m, isRead := r.marks[id]
	return m, isRead
}

func (r *registry) forget(id int) {
	r.mu.Lock()
	defer r.mu.Unlock()
	maps.DeleteFunc(r.places, func(_ string, at place) bool { return at.id == id })
	maps.DeleteFunc(r.hints, func(_ string, at place) bool { return at.id == id })
	delete(r.marks, id)
}

// noteListed keeps where a list has each name, so that finding n machines doesn't take n lists.
func (r *registry) noteListed(guests []listed) {
	r.mu.Lock()
	defer r.mu.Unlock()
	for _, g := range guests {
		r.hints[g.Name] = g.place()
	}
}

func (r *registry) hint(name string) (place, bool) {
	r.mu.Lock()
	defer r.mu.Unlock()
	at, isListed := r.hints[name]
	return at, isListed
}

// listing is a storage's volumes of one content, and when they were asked for.
type listing struct {
	volumes []volume
	asked   time.Time
}

// listingLife lets a refresh of many machines share a list, which takes Proxmox long to make.
const listingLife = time.Second

// recentVolumes returns nil unless the storage was listed just now, and nothing was written since.
func (r *registry) recentVolumes(key string) []volume {
	r.mu.Lock()
	defer r.mu.Unlock()
	if l := r.listings[key]; l.asked.After(r.written) && time.Since(l.asked) < listingLife {
		return l.volumes
	}
	return nil
}

func (r *registry) noteVolumes(key string, l listing) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.listings[key] = l
}

func (r *registry) noteWrite() {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.written = time.Now()
}
