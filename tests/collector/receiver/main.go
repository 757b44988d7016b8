// Runs the OpenTelemetry Collector's OTLP receiver with no service around it.
//
//	receiver [-busy N] SETTINGS
//
// SETTINGS is the JSON of the receiver's "protocols::http" section. The output is "ready", and
// then a line of OTLP JSON for each request that was taken.
package main

import (
	"context"
	"encoding/json"
	"flag"
	"fmt"
	"io"
	"log"
	"os"
	"sync"
	"time"

	"go.opentelemetry.io/collector/component"
	"go.opentelemetry.io/collector/component/componenttest"
	"go.opentelemetry.io/collector/confmap"
	"go.opentelemetry.io/collector/consumer/xconsumer"
	"go.opentelemetry.io/collector/pdata/pprofile"
	"go.opentelemetry.io/collector/receiver"
	"go.opentelemetry.io/collector/receiver/otlpreceiver"
	"go.opentelemetry.io/collector/receiver/xreceiver"
	"google.golang.org/genproto/googleapis/rpc/errdetails"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/types/known/durationpb"
)

// printer stands where a Collector has its pipeline.
type printer struct {
	sync.Mutex
	busy int // requests still to be turned away
}

func (p *printer) consume(_ context.Context, profiles pprofile.Profiles) error {
	p.Lock()
	defer p.Unlock()
	if p.busy > 0 {
		p.busy--
		return throttled()
	}
	line, err := new(pprofile.JSONMarshaler).MarshalProfiles(profiles)
	if err == nil {
		_, err = fmt.Printf("%s\n", line)
	}
	return err
}

// The receiver makes status 429 and "Retry-After: 2" of this.
func throttled() error {
	retry := &errdetails.RetryInfo{RetryDelay: durationpb.New(2 * time.Second)}
	refusal, err := status.New(codes.ResourceExhausted, "the queue is full").WithDetails(retry)
	check(err)
	return refusal.Err()
}

func configure(factory receiver.Factory, settings string) component.Config {
	var http map[string]any
	check(json.Unmarshal([]byte(settings), &http))
	config := factory.CreateDefaultConfig()
	section := map[string]any{"protocols": map[string]any{"http": http}}
	check(confmap.NewFromStringMap(section).Unmarshal(config))
	return config
}

func check(err error) {
	if err != nil {
		log.Fatal(err)
	}
}

func main() {
	pipeline := new(printer)
	flag.IntVar(&pipeline.busy, "busy", 0, "turn away the first `N` requests")
	flag.Parse()

	next, err := xconsumer.NewProfiles(pipeline.consume)
	check(err)
	factory := otlpreceiver.NewFactory().(xreceiver.Factory)
	settings := receiver.Settings{
		ID:                component.NewID(factory.Type()),
		TelemetrySettings: componenttest.NewNopTelemetrySettings(),
	}
	ctx := context.Background()
	server, err := factory.CreateProfiles(ctx, settings, configure(factory, flag.Arg(0)), next)
	check(err)
	check(server.Start(ctx, componenttest.NewNopHost()))
	fmt.Println("ready")

	// Ends with the test, however that ends.
	_, err = io.Copy(io.Discard, os.Stdin)
	check(err)
}
