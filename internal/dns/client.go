// Package dns keeps a stack's zones and records on a Technitium server, and leaves all others as they are.
package dns

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"net/netip"
	"net/url"
	"strconv"
	"strings"

	"github.com/k3svm/k3svm/internal/plan"
	"github.com/k3svm/k3svm/internal/webapi"
)

// The types of record that come with a zone.
const (
	recordSOA = "SOA"
	recordFWD = "FWD"
)

// valueKeys names the parameter that holds each type's value.
var valueKeys = map[string]string{
	plan.RecordA: "ipAddress", plan.RecordAAAA: "ipAddress", plan.RecordCNAME: "cname", plan.RecordNS: "nameServer",
	plan.RecordTXT: "text", plan.RecordMX: "exchange", plan.RecordPTR: "ptrName", recordFWD: "forwarder",
}

// Server is a Technitium server, as one stack sees it.
type Server struct {
	api   *webapi.Client
	owner string
}

// New reads the credentials. Its error is a spec.Problems. owner is "" for a stack that has made nothing yet.
func New(config plan.Technitium, owner string) (*Server, error) {
	api, err := webapi.New("Technitium DNS", config.Path(), config.Service, "token", config.Token)
	return &Server{api, owner}, err
}

// refusedError is the server's own word that it did not do something.
type refusedError struct{ server, what, message string }

func (e refusedError) Error() string {
	return fmt.Sprintf("%s refuses to %s: %s", e.server, e.what, e.message)
}

// call sends the token in the body, where no log has it. Failures come under HTTP 200.
func call[T any](ctx context.Context, s *Server, what, path string, params url.Values) (T, error) {
	var answer struct {
		Status, ErrorMessage string
		Response             T
	}
	form := url.Values{"token": {strings.TrimSpace(string(s.api.Secret))}}
	maps.Copy(form, params)
	err := s.api.Call(ctx, http.MethodPost, "zones/"+path, http.Header{"Content-Type": {"application/x-www-form-urlencoded"}}, form.Encode(), &answer)
	switch {
	case err != nil || answer.Status == "ok":
	case answer.Status == "invalid-token":
		err = fmt.Errorf("%s doesn't accept the token: make an API token under Administration, Sessions", s.api)
	default:
		err = refusedError{s.api.String(), what, s.api.Quote(cmp.Or(answer.ErrorMessage, answer.Status, "its answer has no status"))}
	}
	return answer.Response, err
}

func (s *Server) write(ctx context.Context, what, path string, params url.Values) error {
	_, err := call[struct{}](ctx, s, what, path, params)
	return err
}

// unless drops a refusal that starts with these words.
func unless(prefix string, err error) error {
	if refused, ok := errors.AsType[refusedError](err); ok && strings.HasPrefix(refused.message, prefix) {
		return nil
	}
	return err
}

type zoneInfo struct {
	Name, Type string
	Internal   bool
}

func (s *Server) zones(ctx context.Context) ([]zoneInfo, error) {
	list, err := call[struct{ Zones []zoneInfo }](ctx, s, "list its zones", "list", nil)
	return list.Zones, err
}

// Ping returns nil if the server answers and accepts the token.
func (s *Server) Ping(ctx context.Context) error {
	_, err := s.zones(ctx)
	return err
}

// held is a record on the server. An SOA's value is its primary name server.
type held struct {
	plan.Record
	comments string
	disabled bool
	// exact has the parameters that pick this record, where its value alone doesn't.
	exact url.Values
}

type wireRecord struct {
	Name, Type, Comments string
	TTL                  int
	Disabled             bool
	RData                struct {
		IPAddress, CNAME, NameServer, Text, Exchange, PTRName, Forwarder, PrimaryNameServer string
		// Protocol is a word in a forwarder's record, and a number in a DNSKEY.
		Protocol         any
		Preference       int
		CharacterStrings []string
	}
}

func (w wireRecord) held() held {
	data := w.RData
	h := held{Record: plan.Record{Name: strings.ToLower(w.Name), Type: w.Type, TTL: w.TTL, Priority: data.Preference}, comments: w.Comments, disabled: w.Disabled}
	switch address, err := netip.ParseAddr(data.IPAddress); {
	case err == nil:
		h.Value = address.String()
	case len(data.CharacterStrings) > 1:
		h.Value = strings.Join(data.CharacterStrings, "")
		h.exact = url.Values{"text": {strings.Join(data.CharacterStrings, "\n")}, "splitText": {"true"}}
	case w.Type == plan.RecordTXT:
		h.Value = data.Text
	default:
		h.Value = strings.ToLower(cmp.Or(data.CNAME, data.NameServer, data.Exchange, data.PTRName, data.Forwarder, data.PrimaryNameServer))
	}
	if protocol, named := data.Protocol.(string); named {
		h.exact = url.Values{"protocol": {protocol}}
	}
	return h
}

func (s *Server) records(ctx context.Context, zone string) ([]held, error) {
	list, err := call[struct {
		Zone    zoneInfo
		Records []wireRecord
	}](ctx, s, "list zone "+zone, "records/get", url.Values{"domain": {zone}, "zone": {zone}, "listZone": {"true"}})
	// For a zone that has just gone, the server answers with its parent.
	if err == nil && !strings.EqualFold(list.Zone.Name, zone) {
		err = fmt.Errorf("%s no longer has zone %s: run this again", s.api, zone)
	}
	var records []held
	for _, record := range list.Records {
		records = append(records, record.held())
	}
	return records, err
}

func paramsOf(zone string, record plan.Record) url.Values {
	params := url.Values{"zone": {zone}, "domain": {record.Name}, "type": {record.Type}, valueKeys[record.Type]: {record.Value}}
	if record.Type == plan.RecordMX {
		params.Set("preference", strconv.Itoa(record.Priority))
	}
	return params
}

// add never asks for a PTR, which would replace whatever PTR the address has.
func (s *Server) add(ctx context.Context, zone string, a addition, mark string) error {
	params := paramsOf(zone, a.Record)
	params.Set("ttl", strconv.Itoa(a.TTL))
	params.Set("comments", mark)
	params.Set("overwrite", strconv.FormatBool(a.overwrite))
	return unless("Cannot add record: record already exists", s.write(ctx, "add "+a.String(), "records/add", params))
}

// remove first moves an address record to k3svm's own name. Deleted where it stands, it would take along
// any PTR to its name, whoever made that. It keeps its mark, so that a run that ends in between is finished later.
func (s *Server) remove(ctx context.Context, zone string, record held, mark string) error {
	what, params := "delete "+record.String(), paramsOf(zone, record.Record)
	maps.Copy(params, record.exact)
	if aside := markName(zone); valueKeys[record.Type] == "ipAddress" && record.Name != aside {
		move := url.Values{"newDomain": {aside}, "ttl": {strconv.Itoa(defaultTTL)}, "comments": {mark}}
		maps.Copy(move, params)
		if err := s.write(ctx, what, "records/update", move); err != nil {
			return err
		}
		params.Set("domain", aside)
	}
	return unless("Cannot delete record: no such record exists", s.write(ctx, what, "records/delete", params))
}
