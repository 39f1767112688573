#include <fmt/format.h>

#include <cmath>

#include "simcore/base/random.h"
#include "simcore/formats/applications/application_reader.h"
#include "simcore/workload/generators.h"

namespace batchloop {

namespace {

// The batch is fixed, so more GPUs shorten a step. In a ring all-reduce, twice the gradients cross
// each link but one.
constexpr const char* kTraining = R"j({
  "on_init": {"tasks": [{"name": "load", "type": "pfs_read", "bytes": "4 * parameters", "pattern": "uniform"}]},
  "on_expansion": {"tasks": [{"name": "load", "type": "pfs_read", "bytes": "4 * parameters", "pattern": "uniform"}]},
  "phases": [{"iterations": "epochs", "checkpoint": true, "tasks": [
    {"type": "sequence", "iterations": "steps", "tasks": [
      {"name": "train", "type": "gpu", "flops": "step_flops", "computation_pattern": "all_ranks"},
      {"name": "gradients", "type": "gpu", "bytes": "4 * parameters * (num_gpus - 1)", "communication_pattern": "ring_clockwise"}]},
    {"name": "checkpoint", "type": "pfs_write", "bytes": "12 * parameters", "pattern": "root_only"}]}]})j";

constexpr double kGpuFlopsPerSecond = 100e12;  // as on the flat machine
constexpr double kOfferedLoad = 0.7;
constexpr uint64_t kUsers = 10;

double LogUniform(double low, double high, Random& random) {
  return std::exp(random.Uniform(std::log(low), std::log(high)));
}

}  // namespace

Workload GenerateDeepLearning(uint32_t count, const Site& site, uint64_t seed) {
  const std::shared_ptr<const Application> training = ReadOwnApplication(kTraining);
  Random random(seed, Random::Stream::kGenerator);
  Workload workload{{.file = "the deep-learning model", .machine_size = site.nodes}};
  double node_seconds = 0;
  for (uint32_t index = 0; index < count; ++index) {
    // Most jobs are small.
    uint32_t size = 1;
    while (size * 4 <= site.nodes && random.Uniform() < 0.45) size *= 2;
    const double step_seconds = random.Uniform(0.2, 1);
    const double steps = std::round(LogUniform(200, 2000, random));
    const double epochs = std::round(LogUniform(3, 100, random));
    const double parameters = std::round(LogUniform(2e7, 1e9, random));
    const double seconds = epochs * steps * step_seconds;
    const JobRequest request{
        .id = std::to_string(index + 1),
        .type = JobType::kMalleable,
        .nodes = {std::max(1U, size / 2), std::min(site.nodes, size * 2)},
        .gpus_per_node = {site.gpus, site.gpus},
        .arguments = {{"epochs", epochs},
                      {"parameters", parameters},
                      {"step_flops", step_seconds * kGpuFlopsPerSecond * size * site.gpus},
                      {"steps", steps}},
        .preferred_nodes = size,
        .user = fmt::format("user{}", random.Below(1 + random.Below(kUsers)))};
    workload.jobs.push_back({.request = request, .application = training, .position = index});
    node_seconds += seconds * size;
  }
  double time = 0;
  for (Job& job : workload.jobs) {
    job.request.submit_time = std::floor(time);
    time += random.Exponential(node_seconds / count / site.nodes / kOfferedLoad);
  }
  return workload;
}

}  // namespace batchloop
