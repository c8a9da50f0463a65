// Package ipam keeps a stack's subnets and addresses in phpIPAM, and leaves all others as they are.
package ipam

import (
	"context"
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"strconv"
	"strings"
	"sync"

	"github.com/k3svm/k3svm/internal/plan"
	"github.com/k3svm/k3svm/internal/secret"
	"github.com/k3svm/k3svm/internal/webapi"
)

// Server is a phpIPAM server, as one stack sees it.
type Server struct {
	api    *webapi.Client
	config plan.PHPIPAM
	owner  string
	// login guards session. A user has one token, so two logins at once could undo each other.
	login   sync.Mutex
	session secret.Text
	// loginErr keeps a wrong password from being tried again: five failures block the caller's address.
	loginErr error
}

// New reads the credentials. Its error is a spec.Problems. owner is "" for a stack that has made nothing yet.
func New(config plan.PHPIPAM, owner string) (*Server, error) {
	key, credential := "token", config.Token
	if config.Username != "" {
		key, credential = "password", config.Password
	}
	api, err := webapi.New("phpIPAM", config.Path(), config.Service, key, credential)
	return &Server{api: api, config: config, owner: owner}, err
}

// number is an id or a flag, which phpIPAM sends as a number, as a string or as null, depending on its PHP.
type number int

func (n *number) UnmarshalJSON(text []byte) error {
	digits := strings.Trim(string(text), `"`)
	if digits == "null" || digits == "" {
		return nil
	}
	value, err := strconv.Atoi(digits)
	*n = number(value)
	return err
}

// answer is the envelope of every reply.
type answer struct {
	Code    number
	Message string
	// Success is a boolean or, in a failure, sometimes 0.
	Success json.RawMessage
	Data    json.RawMessage
}

func (a answer) succeeded() bool { return string(a.Success) == "true" || string(a.Success) == "1" }

// refusedError is the server's own word that it did not do something.
type refusedError struct {
	server, what, message string
	code                  int
}

func (e refusedError) Error() string {
	return fmt.Sprintf("%s refuses to %s: %s (%d)", e.server, e.what, e.message, e.code)
}

func refusedWith(err error, code int) bool {
	refused, ok := errors.AsType[refusedError](err)
	return ok && refused.code == code
}

// fields are the values that a call writes. phpIPAM takes each as text.
type fields map[string]string

func (s *Server) send(ctx context.Context, what, method, path string, header http.Header, values fields) (json.RawMessage, error) {
	var body []byte
	if values != nil {
		body, _ = json.Marshal(values) // Strings always encode.
	}
	header.Set("Content-Type", "application/json")
	var a answer
	if err := s.api.Call(ctx, method, s.config.App+"/"+path+"/", header, string(body), &a); err != nil {
		return nil, err
	}
	if !a.succeeded() {
		return nil, refusedError{s.api.String(), what, s.api.Quote(a.Message), int(a.Code)}
	}
	return a.Data, nil
}

// token returns the app code or the user's session. It logs in if there is none, or only the rejected one.
func (s *Server) token(ctx context.Context, rejected secret.Text) (secret.Text, error) {
	if s.config.Username == "" {
		return secret.Text(strings.TrimSpace(string(s.api.Secret))), nil
	}
	s.login.Lock()
	defer s.login.Unlock()
	if s.session != rejected && s.session != "" || s.loginErr != nil {
		return s.session, s.loginErr
	}
	basic := base64.StdEncoding.EncodeToString([]byte(s.config.Username + ":" + string(s.api.Secret)))
	data, err := s.send(ctx, "log in "+s.config.Username, http.MethodPost, "user", http.Header{"Authorization": {"Basic " + basic}}, nil)
	var session struct{ Token secret.Text }
	if err == nil && (json.Unmarshal(data, &session) != nil || session.Token == "") {
		err = fmt.Errorf("%s gives no token for the login of %s", s.api, s.config.Username)
	}
	if _, refused := errors.AsType[refusedError](err); refused {
		s.loginErr = err
	}
	s.session = session.Token
	return s.session, err
}

// call repeats a request only after a session has ended, which the server finds before it does anything.
func (s *Server) call(ctx context.Context, what, method, path string, values fields) (json.RawMessage, error) {
	var rejected secret.Text
	for {
		token, err := s.token(ctx, rejected)
		if err != nil {
			return nil, err
		}
		data, err := s.send(ctx, what, method, path, http.Header{"Token": {string(token)}}, values)
		switch {
		case !refusedWith(err, http.StatusUnauthorized) && !refusedWith(err, http.StatusForbidden):
			return data, err
		case s.config.Username == "" || rejected != "":
			return nil, fmt.Errorf("%w: check the credential, and that app %s has that kind of security and may write", err, s.config.App)
		}
		rejected = token
	}
}

func (s *Server) write(ctx context.Context, what, method, path string, values fields) error {
	_, err := s.call(ctx, what, method, path, values)
	if method == http.MethodDelete && refusedWith(err, http.StatusNotFound) {
		return nil
	}
	return err
}

// list reads a collection. An empty one is a failure: 404, or 200 before phpIPAM 1.5.
func list[T any](ctx context.Context, s *Server, what, path string) (items []T, _ error) {
	data, err := s.call(ctx, "list "+what, http.MethodGet, path, nil)
	if refusedWith(err, http.StatusNotFound) || refusedWith(err, http.StatusOK) {
		return nil, nil
	}
	if err == nil && len(data) > 0 {
		if err = json.Unmarshal(data, &items); err != nil {
			err = fmt.Errorf("%s lists %s in an unknown form: %w", s.api, what, err)
		}
	}
	return items, err
}

// mark ends the description of all that the stack makes.
func (s *Server) mark() string { return "[k3svm " + s.owner + "]" }

func (s *Server) owns(description string) bool { return strings.Contains(description, s.mark()) }
