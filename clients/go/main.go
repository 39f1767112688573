// A first-come, first-served scheduler for batchloop, in Go.
//
// usage: go run . ADDRESS LOG NODES
package main

//go:generate ./generate.sh

import (
	"context"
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

type scheduler struct {
	nodes uint32
	free  []uint32
	queue []*pb.JobSubmitted
}

func (s *scheduler) decide(events []*pb.Event) (decisions []*pb.Decision) {
	for _, event := range events {
		if job := event.GetSubmitted(); job != nil && job.Request.NumNodes.Min > s.nodes {
			reject := &pb.RejectJob{Job: job.Job}
			decisions = append(decisions, &pb.Decision{Kind: &pb.Decision_Reject{Reject: reject}})
		} else if job != nil {
			s.queue = append(s.queue, job)
		}
		for _, part := range event.GetEnded().GetNodes() {
			for node := range part.Count {
				s.free = append(s.free, part.First+node)
			}
		}
	}
	for len(s.queue) > 0 && int(s.queue[0].Request.NumNodes.Min) <= len(s.free) {
		size := s.queue[0].Request.NumNodes.Min
		start := &pb.StartJob{Job: s.queue[0].Job}
		for _, node := range s.free[:size] {
			start.Nodes = append(start.Nodes, &pb.NodeRange{First: node, Count: 1})
		}
		decisions = append(decisions, &pb.Decision{Kind: &pb.Decision_Start{Start: start}})
		s.queue, s.free = s.queue[1:], s.free[size:]
	}
	return decisions
}

func main() {
	if len(os.Args) != 4 {
		log.Fatal("usage: go run . ADDRESS LOG NODES")
	}
	ctx := context.Background()
	client := pb.NewSimulatorServiceClient(must(grpc.NewClient(os.Args[1],
		grpc.WithTransportCredentials(insecure.NewCredentials()),
		grpc.WithDefaultCallOptions(grpc.MaxCallRecvMsgSize(math.MaxInt32)))))
	policy := scheduler{nodes: uint32(must(strconv.ParseUint(os.Args[3], 10, 32)))}

	upload := must(client.CreateSimulation(ctx))
	check(upload.Send(&pb.CreateSimulationRequest{
		Scenario: &pb.Scenario{Nodes: policy.nodes, Workload: "log"}}))
	for part := range slices.Chunk(must(os.ReadFile(os.Args[2])), 1<<20) {
		chunk := &pb.FileChunk{Name: "log", Content: &pb.FileChunk_Data{Data: part}}
		check(upload.Send(&pb.CreateSimulationRequest{Files: []*pb.FileChunk{chunk}}))
	}
	created := must(upload.CloseAndRecv())
	id := created.SimulationId
	for node := range policy.nodes {
		policy.free = append(policy.free, node)
	}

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
