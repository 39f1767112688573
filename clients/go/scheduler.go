package main

import (
	"iter"
	"math"

	pb "batchloop/v1"
)

// An amount of each resource of one node.
type amounts struct{ cores, gpus, memory int64 }

func (a amounts) covers(b amounts) bool {
	return a.cores >= b.cores && a.gpus >= b.gpus && a.memory >= b.memory
}

func (a amounts) plus(sign int64, b amounts) amounts {
	return amounts{a.cores + sign*b.cores, a.gpus + sign*b.gpus, a.memory + sign*b.memory}
}

func each(ranges []*pb.NodeRange) iter.Seq[uint32] {
	return func(yield func(uint32) bool) {
		for _, part := range ranges {
			for offset := range part.Count {
				if !yield(part.First + offset) {
					return
				}
			}
		}
	}
}

type scheduler struct {
	capacity, free []amounts                     // By node.
	held           map[uint32]map[uint32]amounts // By job, and then by node.
	queue          []*pb.JobSubmitted
}

func newScheduler(machine *pb.Machine) *scheduler {
	s := &scheduler{capacity: make([]amounts, machine.NumNodes), held: map[uint32]map[uint32]amounts{}}
	for _, group := range machine.Groups {
		has := amounts{int64(group.Cores), int64(group.Gpus), int64(group.Memory)}
		if has.memory == 0 { // The machine does not limit it.
			has.memory = math.MaxInt64
		}
		for node := range each(group.Nodes) {
			s.capacity[node] = has
		}
	}
	s.free = append(s.free, s.capacity...)
	return s
}

func (s *scheduler) decide(events []*pb.Event) (decisions []*pb.Decision) {
	for _, event := range events {
		if job := event.GetSubmitted(); job != nil {
			if job.Eligibility == nil {
				job.Eligibility = &pb.Eligibility{WholeNodes: true,
					Nodes:  []*pb.NodeRange{{Count: uint32(len(s.free))}},
					Shares: []*pb.ShareRun{{Count: job.Request.NumNodes.Min}}}
			}
			if s.choose(job, s.capacity) != nil {
				s.queue = append(s.queue, job)
			} else {
				reject := &pb.RejectJob{Job: job.Job}
				decisions = append(decisions, &pb.Decision{Kind: &pb.Decision_Reject{Reject: reject}})
			}
		}
		if ended := event.GetEnded(); ended != nil {
			for node, share := range s.held[ended.Job] {
				s.free[node] = s.free[node].plus(1, share)
			}
			delete(s.held, ended.Job)
		}
	}
	for len(s.queue) > 0 {
		nodes := s.choose(s.queue[0], s.free)
		if nodes == nil {
			break
		}
		start := s.start(s.queue[0], nodes)
		decisions = append(decisions, &pb.Decision{Kind: &pb.Decision_Start{Start: start}})
		s.queue = s.queue[1:]
	}
	return decisions
}

// What the job holds of a node on which it asks for that share.
func (s *scheduler) claim(job *pb.JobSubmitted, node uint32, share *pb.ShareRun) amounts {
	if job.Eligibility.WholeNodes {
		return amounts{s.capacity[node].cores, s.capacity[node].gpus, int64(share.Memory)}
	}
	return amounts{int64(share.Cores), int64(share.Gpus), int64(share.Memory)}
}

// The lowest eligible nodes with room for the job's largest share, or nil if those are too few.
func (s *scheduler) choose(job *pb.JobSubmitted, room []amounts) (nodes []uint32) {
	for node := range each(job.Eligibility.Nodes) {
		if room[node].covers(s.claim(job, node, job.Eligibility.Shares[0])) {
			nodes = append(nodes, node)
		}
		if len(nodes) == int(job.Request.NumNodes.Min) {
			return nodes
		}
	}
	return nil
}

func (s *scheduler) start(job *pb.JobSubmitted, nodes []uint32) *pb.StartJob {
	start := &pb.StartJob{Job: job.Job}
	if !job.Eligibility.WholeNodes {
		start.Shares = job.Eligibility.Shares
	}
	held := map[uint32]amounts{}
	for _, share := range job.Eligibility.Shares {
		for _, node := range nodes[:share.Count] {
			start.Nodes = append(start.Nodes, &pb.NodeRange{First: node, Count: 1})
			held[node] = s.claim(job, node, share)
			s.free[node] = s.free[node].plus(-1, held[node])
		}
		nodes = nodes[share.Count:]
	}
	s.held[job.Job] = held
	return start
}
