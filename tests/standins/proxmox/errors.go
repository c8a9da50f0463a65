package proxmox

import (
	"errors"
	"fmt"
	"net/http"
	"strings"
)

// apiError is a failure with a status of its own. Any other error is a 500.
// Messages throughout are Proxmox's, so they don't follow Go's conventions.
type apiError struct {
	status  int
	message string
	fields  map[string]string
}

func (e *apiError) Error() string {
	text := e.message
	for _, name := range sortedKeys(e.fields) {
		text += fmt.Sprintf("\n%s: %s", name, e.fields[name])
	}
	return text
}

func asAPIError(err error) *apiError {
	if known, ok := errors.AsType[*apiError](err); ok {
		return known
	}
	return &apiError{status: http.StatusInternalServerError, message: err.Error()}
}

// die is a 500 in Proxmox's own words.
func die(format string, args ...any) error {
	return &apiError{status: http.StatusInternalServerError, message: fmt.Sprintf(format, args...)}
}

func badParams(fields map[string]string) error {
	if len(fields) == 0 {
		return nil
	}
	return &apiError{status: http.StatusBadRequest, message: "Parameter verification failed.", fields: fields}
}

func badParam(name, format string, args ...any) error {
	return badParams(map[string]string{name: fmt.Sprintf(format, args...)})
}

func denied(path, privileges string) error {
	return &apiError{status: http.StatusForbidden, message: fmt.Sprintf("Permission check failed (%s, %s)", path, privileges)}
}

var errDenied = &apiError{status: http.StatusForbidden, message: "Permission check failed"}

func notImplemented(format string, args ...any) error {
	return &apiError{status: http.StatusNotImplemented, message: fmt.Sprintf(format, args...)}
}

func firstLine(text string) string {
	line, _, _ := strings.Cut(text, "\n")
	return line
}
