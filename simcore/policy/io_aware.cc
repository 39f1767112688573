#include "simcore/model/instants.h"
#include "simcore/model/status.h"
#include "simcore/policy/policies.h"
#include "simcore/scheduling/backfill.h"

namespace batchloop {

namespace {

// EASY, but no job starts while the file system is saturated.
class IoAware final : public Policy {
 public:
  explicit IoAware(Parameters& parameters)
      : threshold_(parameters.Share("threshold", 0.01).value_or(0.9)),
        poll_seconds_(parameters.Seconds("poll", 0.001, 1e9).value_or(10)) {}

 private:
  absl::Status Suits(const SimulationInfo& info) const override {
    if (info.machine.file_system_capacity != FileSystemRates{}) return Policy::Suits(info);
    return BadInput(
        "io-aware: expected a flat machine, or a configuration that names pfs_read_links and "
        "pfs_write_links");
  }

  void Prepare(const SimulationInfo& info, Subscriptions& subscriptions) override {
    capacity_ = info.machine.file_system_capacity;
    subscriptions.file_system_load = true;
  }

  bool IsSaturated(const FileSystemRates& load) const {
    const auto near = [this](double rate, double capacity) {
      return capacity > 0 && rate >= threshold_ * capacity * (1 - 1e-9);
    };
    return near(load.read_bytes_per_second, capacity_.read_bytes_per_second) ||
           near(load.write_bytes_per_second, capacity_.write_bytes_per_second);
  }

  void Schedule(const StepReply& reply, ClusterView& view) override {
    for (const Event& event : reply.events) polling_ &= !std::holds_alternative<WakeUp>(event.what);
    if (!IsSaturated(reply.file_system_load.value_or(FileSystemRates{}))) {
      AmidRequests(reply, view, StartInOrder);
      return BackfillInOrder(view);
    }
    AmidRequests(reply, view, [](ClusterView& /*no starts*/) {});
    // No event tells when the load falls.
    if (view.queue().Least().nodes > view.MostNodes() || polling_) return;
    polling_ = true;
    view.CallAt(WakeUpTimeFor(view.now() + poll_seconds_));
  }

  double threshold_;
  double poll_seconds_;
  FileSystemRates capacity_;
  bool polling_ = false;
};

}  // namespace

std::unique_ptr<Policy> MakeIoAware(Parameters& parameters) {
  return std::make_unique<IoAware>(parameters);
}

}  // namespace batchloop
