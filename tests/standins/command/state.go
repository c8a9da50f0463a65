package main

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"slices"

	"github.com/pulumi/pulumi/sdk/v3/go/common/resource"
	"github.com/pulumi/pulumi/sdk/v3/go/common/resource/plugin"
	"google.golang.org/protobuf/types/known/structpb"
)

// command is a resource's inputs, and the output of its last run.
type command struct {
	Connection             *connection // of a remote command
	Interpreter            []string    // of a local one
	Dir                    *string     // of a local one
	Create, Update, Delete *string
	Triggers               []json.RawMessage
	Stdin                  string
	Logging                string
	Environment            map[string]string
	AddPreviousOutputInEnv *bool
	Stdout, Stderr         string
}

type connection struct {
	endpoint
	Proxy *endpoint
}

type endpoint struct {
	Host, User                     string
	Port                           int
	Password, HostKey              *string
	PrivateKey, PrivateKeyPassword *string
	AgentSocketPath                *string
	DialErrorLimit, PerDialTimeout *int
}

var wire = plugin.MarshalOptions{KeepUnknowns: true, KeepSecrets: true, SkipNulls: true}

func unmarshal(s *structpb.Struct) (resource.PropertyMap, error) {
	return plugin.UnmarshalProperties(s, wire)
}

// decode reads properties that hold no unknown.
func decode(urn string, properties resource.PropertyMap) (*command, error) {
	data, err := json.Marshal(properties.MapRepl(nil, reveal))
	if err != nil {
		return nil, err
	}
	decoder := json.NewDecoder(bytes.NewReader(data))
	decoder.DisallowUnknownFields()
	var c command
	local := resource.URN(urn).Type() == localType
	switch err := decoder.Decode(&c); {
	case err != nil:
		return nil, fmt.Errorf("invalid inputs: %w", err)
	case local && c.Connection != nil, !local && (c.Interpreter != nil || c.Dir != nil):
		return nil, errors.New("invalid inputs: connection is for a remote command, interpreter and dir for a local one")
	case !local && c.Connection == nil:
		return nil, errors.New("missing required field 'connection'")
	case !local && (c.Connection.Host == "" || c.Connection.Proxy != nil && c.Connection.Proxy.Host == ""):
		return nil, errors.New("missing required field 'host'")
	case !slices.Contains([]string{"", "stdout", "stderr", "stdoutAndStderr", "none"}, c.Logging):
		return nil, fmt.Errorf("invalid logging %q", c.Logging)
	}
	return &c, nil
}

func reveal(v resource.PropertyValue) (any, bool) {
	if !v.IsSecret() {
		return nil, false
	}
	return v.SecretValue().Element.MapRepl(nil, reveal), true
}

// stateOf repeats the inputs, each as secret as it came. The output is never secret by itself.
func stateOf(inputs resource.PropertyMap, stdout, stderr resource.PropertyValue) (*structpb.Struct, error) {
	state := inputs.Copy()
	state["stdout"], state["stderr"] = stdout, stderr
	return plugin.MarshalProperties(state, wire)
}
