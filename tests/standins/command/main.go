// Command pulumi-resource-command stands in for pulumi-command v1.2.1, for its remote and local
// Command alone. It diffs, logs and fails as that does, over real SSH.
package main

import (
	"context"
	"errors"
	"fmt"
	"log"
	"os"
	"time"

	"github.com/pulumi/pulumi/sdk/v3/go/common/util/rpcutil"
	rpc "github.com/pulumi/pulumi/sdk/v3/proto/go"
	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials/insecure"
)

func main() {
	if err := serve(os.Args[1:]); err != nil {
		log.Fatal(err)
	}
}

func serve(args []string) error {
	if len(args) == 0 {
		return errors.New("this is a plugin: Pulumi starts it")
	}
	// The engine's address follows any logging flags.
	address := args[len(args)-1]
	conn, err := grpc.NewClient(address, grpc.WithTransportCredentials(insecure.NewCredentials()), rpcutil.GrpcChannelOptions())
	if err != nil {
		return err
	}
	engine := rpc.NewEngineClient(conn)

	stop := make(chan bool)
	if err := rpcutil.Healthcheck(context.Background(), address, 5*time.Minute, func() { close(stop) }); err != nil {
		return err
	}
	server, err := rpcutil.ServeWithOptions(rpcutil.ServeOptions{
		Cancel: stop,
		Init: func(s *grpc.Server) error {
			rpc.RegisterResourceProviderServer(s, newProvider(func(entry *rpc.LogRequest) {
				_, _ = engine.Log(context.Background(), entry) // A lost line doesn't fail a command.
			}))
			return nil
		},
	})
	if err != nil {
		return err
	}
	fmt.Println(server.Port)
	return <-server.Done
}
