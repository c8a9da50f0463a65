package phpipam

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"regexp"
	"slices"
	"strconv"
	"strings"
)

// mostFailedLogins is how many wrong passwords block a caller.
const mostFailedLogins = 5

type object = map[string]any

func success(code int, key string, value any) object {
	return object{"code": code, "success": true, key: value}
}

func failure(code int, message string) object {
	return object{"code": code, "success": false, "message": message}
}

func (s *Server) found(items []object, noun string) object {
	switch {
	case len(items) > 0:
		return success(http.StatusOK, "data", items)
	case s.dialect == Version14:
		return object{"code": http.StatusOK, "success": 0, "message": "No " + noun + " found"}
	default:
		return failure(http.StatusNotFound, "No "+noun+" found")
	}
}

// fetched is a number as it comes from the database.
func (s *Server) fetched(n int) any {
	if s.dialect == Current {
		return n
	}
	return strconv.Itoa(n)
}

func created(id int) object { return success(http.StatusCreated, "id", strconv.Itoa(id)) }

// ServeHTTP lets a test serve the stand-in at an address of its own too. Without TLS it refuses all, as the real one does.
func (s *Server) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	defer s.locked()()
	s.AbortIfDown()
	path := strings.Split(strings.Trim(r.URL.Path, "/"), "/")
	if len(path) < 3 || path[0] != "api" {
		http.NotFound(w, r)
		return
	}
	answer := s.answer(r, path[1], path[2:])
	w.Header().Set("Content-Type", "application/json; charset=utf-8")
	w.WriteHeader(answer["code"].(int))
	_ = json.NewEncoder(w).Encode(answer)
}

func (s *Server) answer(r *http.Request, app string, path []string) object {
	accepted, known := map[string]string{App: s.code, LoginApp: s.session}[app]
	var given values
	switch err := json.NewDecoder(r.Body).Decode(&given); {
	case !known:
		return failure(http.StatusBadRequest, "Invalid application id")
	case r.TLS == nil:
		return failure(http.StatusServiceUnavailable, "SSL connection is required for API")
	case err != nil && !errors.Is(err, io.EOF):
		return failure(http.StatusBadRequest, "Invalid JSON")
	case path[0] == "user" && r.Method == http.MethodPost:
		return s.login(r)
	case accepted == "" || r.Header.Get("Token") != accepted && r.Header.Get("Phpipam-Token") != accepted:
		return failure(http.StatusUnauthorized, "Unauthorized")
	}
	answer := s.route(r.Method, path, given.withoutHTML())
	if r.Method != http.MethodGet {
		s.CountWrite()
	}
	return answer
}

// login hands out the same token for as long as that is valid. A wrong password is a 500.
func (s *Server) login(r *http.Request) object {
	s.logins++
	switch user, password, _ := r.BasicAuth(); {
	case s.failedLogins >= mostFailedLogins:
		return failure(http.StatusInternalServerError, "Your IP has been blocked")
	case user != Username || password != Password:
		s.failedLogins++
		return failure(http.StatusInternalServerError, "Invalid username or password")
	case s.session == "":
		s.sessionsRun++
		s.session = fmt.Sprint("session-", s.sessionsRun)
	}
	return success(http.StatusOK, "data", object{"token": s.session})
}

func (s *Server) route(method string, path []string, given values) object {
	var id int
	if len(path) > 1 {
		var err error
		if id, err = strconv.Atoi(path[1]); err == nil {
			path[1] = "ID"
		}
	}
	switch call := method + " " + strings.Join(path, "/"); {
	case call == "GET sections":
		return s.listSections()
	case call == "GET sections/ID/subnets":
		return s.listSubnets(func(n Subnet) bool { return n.Section == id })
	case strings.HasPrefix(call, "GET subnets/cidr/"):
		return s.listSubnets(func(n Subnet) bool { return n.CIDR.String() == strings.Join(path[2:], "/") })
	case call == "POST subnets":
		return s.createSubnet(given)
	case call == "POST addresses":
		return s.createAddress(given)
	case strings.Contains(call, " subnets/ID"):
		return s.onSubnet(call, id, given)
	case strings.HasSuffix(call, " addresses/ID"):
		return s.onAddress(method, id, given)
	default:
		return failure(http.StatusBadRequest, "The stand-in doesn't model "+call)
	}
}

type values map[string]string

var htmlTag = regexp.MustCompile(`<\S[^>]*>?`)

func (v values) withoutHTML() values {
	for key, value := range v {
		v[key] = htmlTag.ReplaceAllString(value, "")
	}
	return v
}

// number is 0 for a value that is absent or no number.
func (v values) number(key string) int {
	n, _ := strconv.Atoi(v[key])
	return n
}

// refuseOthers returns nil if all keys are among the allowed.
func (v values) refuseOthers(allowed ...string) object {
	for key := range v {
		if !slices.Contains(allowed, key) {
			return failure(http.StatusBadRequest, "Invalid request key "+key)
		}
	}
	return nil
}
