package proxmox

import (
	"encoding/json"
	"fmt"
	"io"
	"maps"
	"net/http"
	"strconv"
	"strings"
)

const (
	apiPrefix   = "/api2/json"
	contentType = "application/json;charset=UTF-8"
)

// call is one request, or the task that it started.
type call struct {
	*Simulator
	token Token
	node  *node
	// kind is the kind of guest that the call is about.
	kind   *kind
	params values
	upload *upload
	task   *task
	// request is its index among the recorded requests.
	request int
	// doomedLock counts down to the lock that is to time out. Zero means none.
	doomedLock int
}

// values are a call's parameters or a VM's options, as the strings that they are to Proxmox.
type values map[string]string

func (v values) flag(name string) bool { return isTrue(v[name]) }

func (v values) number(name string) int {
	n, _ := strconv.Atoi(v[name])
	return n
}

func (v values) has(name string) bool {
	_, ok := v[name]
	return ok
}

func (v values) take(name string) string {
	value := v[name]
	delete(v, name)
	return value
}

func (s *Simulator) serve(w http.ResponseWriter, r *http.Request) {
	params, file, readErr := s.readParams(r)
	defer file.discard()
	// Hanging up on a client that is still sending would hide the answer from it.
	_, _ = io.Copy(io.Discard, r.Body)

	s.mu.Lock()
	c := &call{Simulator: s, params: params, upload: file, request: len(s.requests)}
	request := Request{Method: r.Method, Path: strings.TrimPrefix(r.URL.Path, apiPrefix), Params: maps.Clone(params)}
	s.requests = append(s.requests, request)
	fault := s.rollFault(request)

	var body []byte
	var failure *apiError
	if fault != DroppedBefore {
		data, err := c.answer(r, readErr, fault)
		if err == nil {
			body, err = json.Marshal(map[string]any{"data": data})
		}
		s.requests[c.request].Status = http.StatusOK
		if err != nil {
			failure = asAPIError(err)
			s.requests[c.request].Status, s.requests[c.request].Error = failure.status, failure.Error()
		}
	}
	dropped := fault == DroppedBefore || fault == DroppedAfter
	if dropped {
		s.requests[c.request].Fault = fault
	}
	s.mu.Unlock()

	switch {
	case dropped:
		hangUp(w, "")
	case failure != nil:
		hangUp(w, failure.response())
	default:
		w.Header().Set("Content-Type", contentType)
		w.Header().Set("Content-Length", strconv.Itoa(len(body)))
		_, _ = w.Write(body)
	}
}

// answer runs Proxmox's checks in Proxmox's order, so the first to fail is the same one.
func (c *call) answer(r *http.Request, readErr error, fault Fault) (any, error) {
	if err := c.authenticate(r.Header.Get("Authorization")); err != nil {
		return nil, err
	}
	if readErr != nil {
		return nil, readErr
	}
	route, err := c.route(r.Method, r.URL.Path)
	if err != nil {
		return nil, err
	}
	if route.permit != nil {
		if err := route.permit(c); err != nil {
			return nil, err
		}
	}
	if c.node, err = c.findNode(c.params["node"]); err != nil {
		return nil, err
	}
	if c.node.down {
		return nil, &apiError{status: 595, message: "No route to host"}
	}
	if err := badParams(route.params.check(c.params)); err != nil {
		return nil, err
	}
	if route.locks > 0 && !c.quorate() {
		return nil, die("cluster not ready - no quorum?")
	}
	if fault == LockTimeout && route.locks > 0 {
		c.doomedLock = 1 + c.dice.IntN(route.locks)
	}
	return route.handle(c)
}

// route finds the call's route, and adds the values in its path to the parameters.
func (c *call) route(method, path string) (route, error) {
	path, isAPI := strings.CutPrefix(path, apiPrefix)
	for _, candidate := range c.routes {
		inPath, ok := matchPath(candidate.path, path)
		if !ok || !isAPI || candidate.method != method {
			continue
		}
		for name, value := range inPath {
			if c.params.has(name) && c.params[name] != value {
				return route{}, badParam(name, "duplicate parameter (already defined in URI) with conflicting values!")
			}
			c.params[name] = value
		}
		if c.kind = qemu; strings.HasPrefix(candidate.path, nodePath+"/lxc") {
			c.kind = lxc
		}
		return candidate, nil
	}
	return route{}, notImplemented("Method '%s %s' not implemented", method, path)
}

func matchPath(template, path string) (values, bool) {
	isSlash := func(r rune) bool { return r == '/' }
	want, got := strings.FieldsFunc(template, isSlash), strings.FieldsFunc(path, isSlash)
	// A volume's name has slashes of its own.
	if last := len(want) - 1; strings.HasSuffix(template, "{volume}") && len(got) > last {
		got = append(got[:last], strings.Join(got[last:], "/"))
	}
	if len(want) != len(got) {
		return nil, false
	}
	found := values{}
	for i, segment := range want {
		if strings.HasPrefix(segment, "{") {
			found[strings.Trim(segment, "{}")] = got[i]
		} else if segment != got[i] {
			return nil, false
		}
	}
	return found, true
}

// response is written by hand, because net/http can't put a message in the status line.
func (e *apiError) response() string {
	var body []byte
	if e.status != http.StatusUnauthorized && e.status != 595 {
		body, _ = json.Marshal(struct {
			Data    *struct{}         `json:"data"`
			Message string            `json:"message"`
			Errors  map[string]string `json:"errors,omitempty"`
		}{Message: e.message + "\n", Errors: e.fields})
	}
	return fmt.Sprintf("HTTP/1.1 %d %s\r\nConnection: close\r\nContent-Type: %s\r\nContent-Length: %d\r\n\r\n%s",
		e.status, firstLine(e.message), contentType, len(body), body)
}

func hangUp(w http.ResponseWriter, lastWords string) {
	conn, _, err := http.NewResponseController(w).Hijack()
	if err != nil {
		return
	}
	_, _ = io.WriteString(conn, lastWords)
	_ = conn.Close()
}
