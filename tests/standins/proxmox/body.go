package proxmox

import (
	"bytes"
	"encoding/json"
	"errors"
	"io"
	"mime"
	"net/http"
	"net/url"
	"os"
	"slices"
	"strings"
)

const maxBody = 512 * KiB

// upload is a file that came with a request.
type upload struct{ path string }

func (u *upload) discard() {
	if u != nil {
		_ = os.Remove(u.path) // It has gone if the call took it.
	}
}

func (s *Simulator) readParams(r *http.Request) (values, *upload, error) {
	params := values{}
	if err := params.addForm(r.URL.RawQuery); err != nil {
		return params, nil, err
	}
	mediaType, _, _ := mime.ParseMediaType(r.Header.Get("Content-Type"))
	switch {
	case r.ContentLength < 0:
		return params, nil, notImplemented("chunked transfer encoding not supported")
	case r.ContentLength == 0:
		return params, nil, nil
	case r.Method != http.MethodPost && r.Method != http.MethodPut:
		return params, nil, notImplemented("Unexpected content for method '%s'", r.Method)
	case mediaType == "multipart/form-data":
		file, err := s.readUpload(r, params)
		return params, file, err
	case r.ContentLength > maxBody:
		return params, nil, notImplemented("for data too large")
	}
	body, err := io.ReadAll(r.Body)
	if err != nil {
		return params, nil, err
	}
	switch mediaType {
	case "application/json":
		return params, nil, params.addJSON(body)
	case "", "application/x-www-form-urlencoded":
		return params, nil, params.addForm(string(body))
	default:
		return params, nil, &apiError{status: http.StatusVariantAlsoNegotiates, message: "upload 'Content-Type '" + mediaType + "' not implemented"}
	}
}

func (v values) addForm(form string) error {
	// Only & separates, so a semicolon may come unescaped.
	parsed, err := url.ParseQuery(strings.ReplaceAll(form, ";", "%3B"))
	if err != nil {
		return &apiError{status: http.StatusBadRequest, message: err.Error()}
	}
	for name, all := range parsed {
		if len(all) > 1 {
			return badParam(name, "type check ('string') failed - got ARRAY")
		}
		v[name] = all[0]
	}
	return nil
}

func (v values) addJSON(body []byte) error {
	var object map[string]any
	decoder := json.NewDecoder(bytes.NewReader(body))
	decoder.UseNumber()
	if err := decoder.Decode(&object); err != nil || object == nil {
		return die("malformed JSON string, neither array, object, number, string or atom")
	}
	for name, value := range object {
		switch value := value.(type) {
		case string:
			v[name] = value
		case json.Number:
			v[name] = value.String()
		case bool:
			v[name] = digit(value)
		default:
			return badParam(name, "type check failed - got no scalar")
		}
	}
	return nil
}

// readUpload takes the fields in the one order that pveproxy's streaming parser can.
func (s *Simulator) readUpload(r *http.Request, params values) (*upload, error) {
	parts, err := r.MultipartReader()
	if err != nil {
		return nil, notImplemented("%v", err)
	}
	for expected := []string{"content", "checksum-algorithm", "checksum"}; ; {
		part, err := parts.NextPart()
		if err != nil {
			return nil, notImplemented("upload failed: %v", err)
		}
		if i := slices.Index(expected, part.FormName()); i >= 0 {
			value, _ := io.ReadAll(io.LimitReader(part, maxBody))
			params[part.FormName()], expected = string(value), expected[i+1:]
			continue
		}
		if part.FormName() != "filename" || part.FileName() == "" {
			return nil, notImplemented("wrong field '%s' for file upload, expected 'filename'", part.FormName())
		}
		params["filename"] = part.FileName()
		path, err := s.spool(part)
		if err != nil {
			return nil, err
		}
		if _, err := parts.NextPart(); !errors.Is(err, io.EOF) {
			return &upload{path}, notImplemented("upload failed: the file must be the last part")
		}
		return &upload{path}, nil
	}
}

// spool saves a stream to a new file.
func (s *Simulator) spool(r io.Reader) (string, error) {
	file, err := os.CreateTemp(s.dir, "incoming-")
	if err != nil {
		return "", err
	}
	_, err = io.Copy(file, r)
	return file.Name(), errors.Join(err, file.Close())
}
