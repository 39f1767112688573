// A first-come, first-served scheduler for batchloop, in Go.
//
// This file speaks to the server, and scheduler.go decides.
package main

//go:generate ./generate.sh

import (
	"context"
	"flag"
	"fmt"
	"log"
	"math"
	"os"
	"slices"
	"strconv"

	pb "batchloop/v1"

	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials/insecure"
)

func must[T any](value T, err error) T {
	check(err)
	return value
}

func check(err error) {
	if err != nil {
		log.Fatal(err)
	}
}

const usage = "usage: go run . [-shares] ADDRESS WORKLOAD NODES|PLATFORM [FILE THAT THEY NAME]..."

func create(ctx context.Context, client pb.SimulatorServiceClient, scenario *pb.Scenario,
	paths []string) *pb.CreateSimulationResponse {
	upload := must(client.CreateSimulation(ctx))
	check(upload.Send(&pb.CreateSimulationRequest{Scenario: scenario}))
	for _, path := range paths {
		for part := range slices.Chunk(must(os.ReadFile(path)), 1<<20) {
			chunk := &pb.FileChunk{Name: path, Content: &pb.FileChunk_Data{Data: part}}
			check(upload.Send(&pb.CreateSimulationRequest{Files: []*pb.FileChunk{chunk}}))
		}
	}
	return must(upload.CloseAndRecv())
}

func main() {
	shares := flag.Bool("shares", false, "let jobs share nodes")
	flag.Parse()
	if flag.NArg() < 3 {
		log.Fatal(usage)
	}
	ctx := context.Background()
	client := pb.NewSimulatorServiceClient(must(grpc.NewClient(flag.Arg(0),
		grpc.WithTransportCredentials(insecure.NewCredentials()),
		grpc.WithDefaultCallOptions(grpc.MaxCallRecvMsgSize(math.MaxInt32)))))

	scenario := &pb.Scenario{Workload: flag.Arg(1)}
	paths := append([]string{scenario.Workload}, flag.Args()[3:]...)
	if nodes, err := strconv.ParseUint(flag.Arg(2), 10, 32); err == nil {
		scenario.Nodes = uint32(nodes)
	} else {
		scenario.Platform = flag.Arg(2)
		paths = append(paths, scenario.Platform)
	}
	if *shares {
		scenario.Machine = &pb.MachineOptions{Allocate: pb.Allocate_ALLOCATE_SHARES}
	}
	created := create(ctx, client, scenario, paths)
	id := created.SimulationId
	policy := newScheduler(created.Info.Machine)

	reply := &pb.StepResponse{}
	for reply.Status != pb.RunStatus_RUN_STATUS_FINISHED {
		if reply.Status == pb.RunStatus_RUN_STATUS_STALLED {
			log.Fatal("the run is stalled")
		}
		reply = must(client.Step(ctx, &pb.StepRequest{SimulationId: id,
			SteeringKey: created.SteeringKey, Step: reply.Step + 1, Decisions: policy.decide(reply.Events)}))
	}

	results := must(client.GetResults(ctx, &pb.GetResultsRequest{SimulationId: id, SummaryOnly: true}))
	summary := must(results.Recv()).GetSummary()
	fmt.Printf("%d jobs waited %.3f s\n", summary.Completed, summary.MeanWaitingTime)
	must(client.DeleteSimulation(ctx, &pb.DeleteSimulationRequest{SimulationId: id}))
}
