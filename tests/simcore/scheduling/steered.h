#pragma once

#include <memory>
#include <optional>
#include <vector>

#include "simcore/scheduling/cluster_view.h"
#include "tests/support/scenarios.h"

namespace batchloop {

// A view and its simulation, which step together.
struct Steered {
  explicit Steered(std::unique_ptr<Simulation> opened)
      : simulation(std::move(opened)), view(simulation->info(), {}, decisions) {}

  void Follow(StepReply next) {
    reply = std::move(next);
    decisions.clear();
    view.Update(reply, decisions);
  }
  void Advance(double until = kNever) { Follow(Step(*simulation, decisions, until)); }
  void AdvanceBy(double seconds) { Advance(view.now() + seconds); }

  // The size that the job asks for in the last reply, 0 at a scheduling point, or none.
  std::optional<uint32_t> StopOf(JobIndex job) const {
    for (const Event& event : reply.events) {
      const auto* point = std::get_if<SchedulingPoint>(&event.what);
      if (point != nullptr && point->job == job) return 0;
      const auto* request = std::get_if<ResizeRequested>(&event.what);
      if (request != nullptr && request->job == job) return request->num_nodes;
    }
    return std::nullopt;
  }

  // As Python's `resize`, which tells the three kinds apart by itself.
  void ResizeTo(JobIndex job, uint32_t size) {
    const std::optional<uint32_t> stop = StopOf(job);
    if (!stop) return view.ResizeAhead(job, size);
    return *stop == 0 ? view.Resize(job, size) : view.Answer(job, size);
  }

  std::unique_ptr<Simulation> simulation;
  std::vector<Decision> decisions;
  ClusterView view;
  StepReply reply;
};

}  // namespace batchloop
