package proxmox

import (
	"fmt"
	"maps"
	"net/http"
	"slices"
	"strings"
)

// rootUser makes the VMs that a test asks for. No token is root, not even root's own.
const rootUser = "root@pam"

// Privileges lists every privilege of a version.
func Privileges(version Version) []string {
	all := `Datastore.Allocate Datastore.AllocateSpace Datastore.AllocateTemplate Datastore.Audit Group.Allocate
		Mapping.Audit Mapping.Modify Mapping.Use Permissions.Modify Pool.Allocate Pool.Audit Realm.Allocate Realm.AllocateUser
		SDN.Allocate SDN.Audit SDN.Use Sys.AccessNetwork Sys.Audit Sys.Console Sys.Incoming Sys.Modify Sys.PowerMgmt Sys.Syslog
		User.Modify VM.Allocate VM.Audit VM.Backup VM.Clone VM.Config.CDROM VM.Config.CPU VM.Config.Cloudinit VM.Config.Disk
		VM.Config.HWType VM.Config.Memory VM.Config.Network VM.Config.Options VM.Console VM.Migrate VM.PowerMgmt
		VM.Snapshot VM.Snapshot.Rollback `
	if version == V8 {
		return strings.Fields(all + "VM.Monitor")
	}
	return strings.Fields(all + `VM.GuestAgent.Audit VM.GuestAgent.FileRead VM.GuestAgent.FileSystemMgmt
		VM.GuestAgent.FileWrite VM.GuestAgent.Unrestricted VM.Replicate`)
}

// SetToken adds a token, or replaces the one with its id. Like pveum, it refuses a privilege that the version lacks.
func (s *Simulator) SetToken(token Token) error {
	if !strings.Contains(token.ID, "@") || !strings.Contains(token.ID, "!") {
		return fmt.Errorf("token id %q is not user@realm!name", token.ID)
	}
	for _, grant := range slices.Concat(token.ACL, token.UserACL) {
		for _, privilege := range grant.Privileges {
			if !slices.Contains(Privileges(s.opts.Version), privilege) {
				return fmt.Errorf("token %s: invalid privilege '%s' in %s", token.ID, privilege, s.opts.Version)
			}
		}
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.tokens[token.ID] = token
	return nil
}

// Revoke takes privileges from every token, on every path. SetToken gives them back.
func (s *Simulator) Revoke(privileges ...string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for id, token := range s.tokens {
		token.ACL = slices.Clone(token.ACL)
		for i, grant := range token.ACL {
			token.ACL[i].Privileges = without(grant.Privileges, privileges...)
		}
		s.tokens[id] = token
	}
}

func without(list []string, unwanted ...string) []string {
	return slices.DeleteFunc(slices.Clone(list), func(item string) bool { return slices.Contains(unwanted, item) })
}

// dropGrants removes a path from every ACL.
func (s *Simulator) dropGrants(path string) {
	onPath := func(grant Grant) bool { return grant.Path == path }
	for id, token := range s.tokens {
		token.ACL = slices.DeleteFunc(slices.Clone(token.ACL), onPath)
		token.UserACL = slices.DeleteFunc(slices.Clone(token.UserACL), onPath)
		s.tokens[id] = token
	}
}

func (c *call) authenticate(header string) error {
	credential, isToken := strings.CutPrefix(header, "PVEAPIToken=")
	id, secret, _ := strings.Cut(credential, "=")
	if token, ok := c.tokens[id]; isToken && ok && secret == token.Secret {
		c.token, c.requests[c.request].Token = token, id
		return nil
	}
	_ = c.pause(c.opts.Timing.Refusal)
	if header == "" {
		return &apiError{status: http.StatusUnauthorized, message: "No ticket"}
	}
	return &apiError{status: http.StatusUnauthorized, message: "Authentication failed!"}
}

// privileges maps each one that is held to 1 if it propagates, and else to 0.
type privileges map[string]int

func inherited(acl []Grant, path string) privileges {
	held, depth := privileges{}, -1
	for _, grant := range acl {
		at := strings.TrimSuffix(grant.Path, "/")
		applies := at == strings.TrimSuffix(path, "/") || !grant.NoPropagate && strings.HasPrefix(path, at+"/")
		if !applies || len(at) < depth {
			continue
		}
		if len(at) > depth {
			held, depth = privileges{}, len(at)
		}
		for _, privilege := range grant.Privileges {
			held[privilege] |= bit(!grant.NoPropagate)
		}
	}
	return held
}

// granted adds what a VM's pool grants.
func (c *call) granted(acl []Grant, path string) privileges {
	held := inherited(acl, path)
	for _, v := range c.vms {
		if v.pool != "" && path == v.aclPath() {
			for privilege := range inherited(acl, "/pool/"+v.pool) {
				held[privilege] |= 0
			}
		}
	}
	return held
}

func (c *call) held(path string) privileges {
	held := c.granted(c.token.ACL, path)
	if c.token.UserACL != nil {
		users := c.granted(c.token.UserACL, path)
		maps.DeleteFunc(held, func(privilege string, _ int) bool { _, ok := users[privilege]; return !ok })
	}
	return held
}

func (c *call) isRoot() bool { return c.token.ID == rootUser }

// may reports whether any of the privileges is held on the path.
func (c *call) may(path string, anyOf ...string) bool {
	held := c.held(path)
	return c.isRoot() || slices.ContainsFunc(anyOf, func(privilege string) bool { _, ok := held[privilege]; return ok })
}

func (c *call) need(path string, anyOf ...string) error {
	if c.may(path, anyOf...) {
		return nil
	}
	return denied(path, strings.Join(anyOf, "|"))
}

// needs is a route's check, on a path with placeholders for the call's parameters.
func needs(template string, anyOf ...string) func(*call) error {
	return func(c *call) error {
		path := template
		for name := range pathParams {
			path = strings.ReplaceAll(path, "{"+name+"}", c.params[name])
		}
		return c.need(path, anyOf...)
	}
}

// needOnVM also accepts the privilege on the pool that a new VM is about to join.
func (c *call) needOnVM(id int, pool string, anyOf ...string) error {
	if pool != "" && c.may("/pool/"+pool, anyOf...) {
		return nil
	}
	return c.need(fmt.Sprint("/vms/", id), anyOf...)
}

func (c *call) refuseSkipLock() error {
	if isTrue(c.params.take("skiplock")) {
		return badParam("skiplock", "Only root may use this option.")
	}
	return nil
}

func (c *call) getPermissions() (any, error) {
	if path, ok := c.params["path"]; ok {
		return map[string]privileges{path: c.held(path)}, nil
	}
	paths := []string{"/", "/access", "/access/groups", "/nodes", "/pool", "/sdn", "/storage", "/vms"}
	for _, grant := range slices.Concat(c.token.ACL, c.token.UserACL) {
		paths = append(paths, grant.Path)
	}
	for _, v := range c.vms {
		if v.pool != "" {
			paths = append(paths, v.aclPath())
		}
	}
	all := map[string]privileges{}
	for _, path := range paths {
		if held := c.held(path); len(held) > 0 {
			all[path] = held
		}
	}
	return all, nil
}
