package spec

import "reflect"

// FromEnv stands for a secret that an environment variable holds.
type FromEnv struct {
	// Env names the variable.
	Env string `json:"env"`
}

// BlockForms has the types that may be written as bare text, each with the block that may stand instead.
var BlockForms = map[reflect.Type]reflect.Type{
	reflect.TypeFor[Credential](): reflect.TypeFor[FromEnv](),
	reflect.TypeFor[Command]():    reflect.TypeFor[Command](),
}
