package components

import (
	"errors"
	"maps"
	"strings"

	"github.com/pulumi/pulumi/sdk/v3/go/common/resource"
	"github.com/pulumi/pulumi/sdk/v3/go/pulumi"

	"github.com/k3svm/k3svm/internal/props"
	"github.com/k3svm/k3svm/internal/resources"
	"github.com/k3svm/k3svm/internal/spec"
)

// registrar registers resources under one parent. It gathers errors, so that a component reads as a list of resources.
type registrar struct {
	ctx    *pulumi.Context
	common []pulumi.ResourceOption
	// provider serves k3svm's own resources.
	provider pulumi.ProviderResource
	err      error
}

func childrenOf(ctx *pulumi.Context, parent pulumi.Resource) *registrar {
	return &registrar{ctx: ctx, common: []pulumi.ResourceOption{pulumi.Parent(parent)}}
}

// fail records an error, and reports whether there has been any.
func (r *registrar) fail(err error) bool {
	r.err = errors.Join(r.err, err)
	return r.err != nil
}

func (r *registrar) options(opts ...pulumi.ResourceOption) []pulumi.ResourceOption {
	return append(opts, r.common...)
}

// register takes the inputs that the plan knows as a struct, and those from other resources in a map by name.
func register[R any, P interface {
	*R
	pulumi.Resource
}](r *registrar, token, name string, known any, linked pulumi.Map, opts ...pulumi.ResourceOption) P {
	registered := P(new(R))
	inputs := with(toInput(resource.NewProperty(props.Encode(known))).(pulumi.Map), linked)
	if strings.HasPrefix(token, resources.Package+":") {
		opts = append(opts, pulumi.Provider(r.provider))
	}
	r.fail(untraced(func() error { return r.ctx.RegisterResource(token, name, inputs, registered, r.options(opts...)...) }))
	return registered
}

// untraced registers from an empty call stack. Pulumi stores the caller's with each resource, where it would be a third of the state.
func untraced(register func() error) error {
	result := make(chan error)
	go func() { result <- register() }()
	return <-result
}

// toInput keeps a secret leaf a leaf, so that a preview can show all that stands around it.
func toInput(v resource.PropertyValue) pulumi.Input {
	switch {
	case v.IsSecret() && v.SecretValue().Element.V == spec.Unknown:
		return pulumi.ToSecret(pulumi.UnsafeUnknownOutput(nil))
	case v.IsSecret():
		return pulumi.ToSecret(toInput(v.SecretValue().Element))
	case v.IsObject():
		object := pulumi.Map{}
		for key, value := range v.ObjectValue() {
			object[string(key)] = toInput(value)
		}
		return object
	case v.IsArray():
		var items pulumi.Array
		for _, item := range v.ArrayValue() {
			items = append(items, toInput(item))
		}
		return items
	case v.IsString():
		return pulumi.String(v.StringValue())
	case v.IsBool():
		return pulumi.Bool(v.BoolValue())
	case v.IsNumber():
		return pulumi.Float64(v.NumberValue())
	default:
		return nil
	}
}

func with(base, more pulumi.Map) pulumi.Map {
	merged := maps.Clone(base)
	maps.Copy(merged, more)
	return merged
}

func dependsOn(others ...pulumi.Resource) pulumi.ResourceOption {
	return pulumi.DependsOn(others)
}

// deleteFirst is needed beside the provider's own word, which `pulumi up --replace` ignores.
var deleteFirst = pulumi.DeleteBeforeReplace(true)

type plain struct{ pulumi.CustomResourceState }

type keysResource struct {
	pulumi.CustomResourceState
	Seed       pulumi.StringOutput `pulumi:"seed"`
	PrivateKey pulumi.StringOutput `pulumi:"privateKey"`
}

type identityResource struct {
	pulumi.CustomResourceState
	Token      pulumi.StringOutput    `pulumi:"token"`
	AgentToken pulumi.StringOutput    `pulumi:"agentToken"`
	TLSFiles   pulumi.StringMapOutput `pulumi:"tlsFiles"`
	Kubeconfig pulumi.StringOutput    `pulumi:"kubeconfig"`
}

type machineResource struct {
	pulumi.CustomResourceState
	VMID     pulumi.IntOutput    `pulumi:"vmId"`
	Host     pulumi.StringOutput `pulumi:"proxmoxNode"`
	Revision pulumi.IntOutput    `pulumi:"revision"`
}

type releaseResource struct {
	pulumi.CustomResourceState
	Status pulumi.MapOutput `pulumi:"status"`
}

type tailnetResource struct {
	pulumi.CustomResourceState
	DNSName pulumi.StringOutput `pulumi:"dnsName"`
}

type handoverResource struct {
	pulumi.CustomResourceState
	Done pulumi.BoolOutput `pulumi:"done"`
}
