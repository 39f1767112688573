#include "server/hosting/monitor.h"

#include <algorithm>
#include <limits>

#include "proto/wire/wire.h"

namespace batchloop {

namespace {

constexpr std::chrono::seconds kSpeedWindow(5);

double Seconds(Monitor::Clock::duration duration) {
  return std::chrono::duration<double>(duration).count();
}

}  // namespace

std::optional<Capacity> Capacity::Of(const v1::SimulationInfo& info) {
  if (!info.allocates_shares()) return std::nullopt;
  Capacity total;
  for (const v1::NodeGroup& group : info.machine().groups()) {
    for (const v1::NodeRange& nodes : group.nodes()) {
      total.cores += uint64_t{nodes.count()} * group.cores();
      total.gpus += uint64_t{nodes.count()} * group.gpus();
      total.memory += group.memory() > 0 ? nodes.count() * static_cast<double>(group.memory())
                                         : std::numeric_limits<double>::infinity();
    }
  }
  return total;
}

Monitor::Figures Monitor::figures() const {
  const std::lock_guard lock(mutex_);
  const Clock::time_point now = Clock::now();
  MoveMarks(now);
  Figures figures = figures_;
  figures.speed =
      (figures.listing.time() - older_.time) / std::max(1e-9, Seconds(now - older_.when));
  return figures;
}

v1::SimulationListing Monitor::listing() const {
  const std::lock_guard lock(mutex_);
  return figures_.listing;
}

Monitor::Clock::time_point Monitor::last_used() const {
  const std::lock_guard lock(mutex_);
  return last_used_;
}

Monitor::Clock::time_point Monitor::last_seen() const {
  const std::lock_guard lock(mutex_);
  return std::max(last_used_, renewed_);
}

void Monitor::NoteRenewal() {
  const std::lock_guard lock(mutex_);
  renewed_ = Clock::now();
}

void Monitor::Begin(const v1::SimulationListing& listing, const Tally& tally) {
  const std::lock_guard lock(mutex_);
  figures_.listing = listing;
  figures_.tally = tally;
  older_ = newer_ = {Clock::now(), listing.time()};
  replied_.reset();
}

void Monitor::SetCapacity(const std::optional<Capacity>& capacity) {
  const std::lock_guard lock(mutex_);
  figures_.capacity = capacity;
}

void Monitor::SetProblem(const absl::Status& problem) {
  const std::lock_guard lock(mutex_);
  ToWire(problem, *figures_.listing.mutable_problem());
}

void Monitor::NoteUse() {
  const std::lock_guard lock(mutex_);
  last_used_ = Clock::now();
}

void Monitor::NoteRequest() {
  const std::lock_guard lock(mutex_);
  if (replied_) figures_.thinking_times.Observe(Seconds(Clock::now() - *replied_));
  replied_.reset();
}

void Monitor::NoteReply(const v1::StepResponse& response) {
  const std::lock_guard lock(mutex_);
  v1::SimulationListing& listing = figures_.listing;
  listing.set_step(response.step());
  listing.set_time(response.time());
  listing.set_status(response.status());
  *listing.mutable_counts() = response.counts();
  replied_ = last_used_ = Clock::now();
  MoveMarks(last_used_);
}

void Monitor::MoveMarks(Clock::time_point now) const {
  if (now - newer_.when >= kSpeedWindow)
    older_ = std::exchange(newer_, {now, figures_.listing.time()});
}

void Monitor::Count(const v1::StepRequest& request, const worker::Stepped& stepped) {
  const std::lock_guard lock(mutex_);
  Tally& tally = figures_.tally;
  if (stepped.has_paused_at() || stepped.response().step() <= tally.step) return;
  tally.step = stepped.response().step();
  tally.utilization = stepped.utilization();
  for (const double seconds : stepped.waiting_times()) tally.waiting_times.Observe(seconds);
  for (const double ratio : stepped.bounded_slowdowns()) tally.bounded_slowdowns.Observe(ratio);
  for (const v1::Event& event : stepped.response().events())
    tally.resizes += event.has_resized() ? 1 : 0;
  for (const v1::Decision& decision : request.decisions()) ++tally.decisions[decision.kind_case()];
}

}  // namespace batchloop
