#include "clients/cli/noise_runs.h"

#include <fmt/format.h>

#include "absl/container/flat_hash_map.h"
#include "absl/container/inlined_vector.h"
#include "clients/cli/watched_simulation.h"
#include "simcore/base/random.h"
#include "simcore/model/status.h"
#include "simcore/results/noise_record.h"
#include "simcore/results/summary_file.h"
#include "simcore/workload/transforms.h"

namespace batchloop {

namespace {

// Less than the intervals of a resource manager's passes, and more than a log's whole seconds.
constexpr double kDefaultJitterSeconds = 5;

// Finds the jobs of a workload again in a run, which numbers them as they are submitted.
class JobPlaces {
 public:
  explicit JobPlaces(std::span<const Job> jobs) : count_(jobs.size()) {
    for (size_t place = jobs.size(); place-- > 0;)
      unsubmitted_[jobs[place].request.id].push_back(place);
  }

  void Follow(const StepReply& reply) {
    for (const Event& event : reply.events) {
      const auto* submitted = std::get_if<JobSubmitted>(&event.what);
      if (submitted == nullptr) continue;
      const auto places = unsubmitted_.find(submitted->request->id);
      if (places == unsubmitted_.end() || places->second.empty()) continue;
      submitted_.emplace_back(submitted->job, places->second.back());
      places->second.pop_back();
    }
  }

  // As NoiseRecord takes them.
  std::vector<double> WaitsIn(const LocalSimulation& simulation) const {
    std::vector<double> waits(count_, -1);
    for (const auto& [job, place] : submitted_) {
      if (const std::optional<JobDelay> delay = simulation.DelayOf(job))
        waits[place] = std::max(0.0, delay->waiting_time);
    }
    return waits;
  }

 private:
  size_t count_;
  // By id, which a log may repeat. The first job with an id is at the back.
  absl::flat_hash_map<std::string, absl::InlinedVector<size_t, 1>> unsubmitted_;
  std::vector<std::pair<JobIndex, size_t>> submitted_;
};

}  // namespace

absl::Status CheckNoiseFlag(const RunOptions& options) {
  using Kind = SchedulerChoice::Kind;
  if (options.noise == 0) return absl::OkStatus();
  const char* obstacle = nullptr;
  if (!options.resume.empty()) obstacle = "--resume does not have the inputs";
  if (options.scenario.engine != EngineKind::kFast)
    obstacle = "the simgrid engine allows a process one simulation";
  if (options.scheduler.kind == Kind::kBatsim || options.scheduler.kind == Kind::kElastiSim)
    obstacle = "a scheduler of Batsim or ElastiSim serves one run";
  if (obstacle == nullptr) return absl::OkStatus();
  return BadInput(
      "--noise repeats the run, but {}. Make the runs yourself, with --jitter and --seed",
      obstacle);
}

absl::Status CheckNoiseOf(const RunOptions& options, const LoadedScenario& loaded) {
  if (options.noise == 0 || options.scenario.snapshot.empty()) return absl::OkStatus();
  ASSIGN_OR_RETURN(const EpisodeJobs episode, JobsOf(loaded, options.scenario.episode));
  if (!std::ranges::all_of(episode.jobs, &Job::is_there_at_start)) return absl::OkStatus();
  return BadInput(
      "--noise delays submissions, and none comes after the snapshot; batchloop-lab forecast tells "
      "how certain the starts of its jobs are");
}

absl::Status MeasureNoise(const RunOptions& options, const LoadedScenario& loaded,
                          const FreshDriver& drive, std::string& summary) {
  const Episode& episode = options.scenario.episode;
  const double given_jitter = options.scenario.shaping.jitter;
  const double jitter = given_jitter > 0 ? given_jitter : kDefaultJitterSeconds;
  ASSIGN_OR_RETURN(const EpisodeJobs original, JobsOf(loaded, episode));
  NoiseRecord record(original.jobs, jitter);

  // The episode keeps its seed, so that nothing changes but the timing.
  const auto add_run = [&](uint32_t run) -> absl::Status {
    Workload workload{original.scenario->workload, {original.jobs.begin(), original.jobs.end()}};
    const uint64_t seed = Random(episode.seed, Random::Stream::kJitter, run).Bits();
    RETURN_IF_ERROR(Jitter(jitter, seed, workload));
    const auto perturbed = PinEpisode(loaded, episode, std::move(workload));
    ASSIGN_OR_RETURN(const auto simulation, StartSimulation(perturbed, episode));
    JobPlaces places(original.jobs);
    WatchedSimulation watched(*simulation);
    watched.ShowRepliesTo([&places](const StepReply& reply) { places.Follow(reply); });
    ProgressLine progress(simulation->info(),
                          fmt::format("Noise, run {} of {}: ", run, options.noise));
    RETURN_IF_ERROR(drive(*perturbed, watched, progress));
    record.Add(simulation->Summarize(), places.WaitsIn(*simulation));
    return absl::OkStatus();
  };
  absl::Status status;
  for (uint32_t run = 1; run <= options.noise && status.ok(); ++run)
    status = WithContext(fmt::format("--noise, run {} of {}", run, options.noise), add_run(run));
  if (const nlohmann::ordered_json noise = record.Json(); !noise.is_null())
    summary = WithKey(summary, "noise", noise);
  return status;
}

}  // namespace batchloop
