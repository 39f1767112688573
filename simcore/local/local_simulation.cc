#include "simcore/local/local_simulation.h"

#include <algorithm>
#include <iterator>
#include <utility>

#include "simcore/batch/batch_system.h"
#include "simcore/engine/fast/fast_engine.h"
#include "simcore/formats/text/calendar.h"
#include "simcore/formats/workloads/submission_reader.h"
#include "simcore/local/loaded_scenario.h"
#include "simcore/local/outage_input.h"
#include "simcore/local/run_alone.h"
#include "simcore/model/status.h"
#include "simcore/results/job_times.h"
#include "simcore/results/rank_table.h"
#include "simcore/results/results.h"
#include "simcore/results/summary_file.h"
#include "simcore/simgrid/simgrid_engine.h"

namespace batchloop {

namespace {

class InProcess final : public LocalSimulation {
 public:
  explicit InProcess(std::shared_ptr<const LoadedScenario> loaded) : loaded_(std::move(loaded)) {}
  InProcess(const InProcess& other)
      : loaded_(other.loaded_),
        episode_(other.episode_),
        scenario_(other.scenario_),
        times_alone_(other.times_alone_),
        info_(other.info_),
        batch_(std::make_unique<BatchSystem>(*other.batch_)) {}
  InProcess& operator=(const InProcess&) = delete;

  const SimulationInfo& info() const override { return info_; }

  absl::Status Step(std::span<const Decision> decisions, double until, StepReply& reply) override {
    RETURN_IF_ERROR(batch_->Begin(decisions, until));
    return batch_->Continue({[] { return false; }}, reply).status();
  }
  absl::Status Begin(std::span<const Decision> decisions, double until) override {
    return batch_->Begin(decisions, until);
  }
  absl::StatusOr<bool> Continue(const Pause& pause, StepReply& reply) override {
    return batch_->Continue(pause, reply);
  }

  absl::StatusOr<SimulationState> GetState() override { return batch_->GetState(); }
  absl::StatusOr<WaitReason> WhyWaiting(JobIndex job) override { return batch_->WhyWaiting(job); }
  absl::StatusOr<Summary> WriteResults(ResultSink& sink) override {
    if (early_) return Finish(*early_);
    Output output(sink);
    return Finish(output);
  }

  void WriteEarlyTo(ResultSink& sink) override {
    batch_->DivertRankStepsTo(std::bind_front(&RankTable::Add, &early_.emplace(sink).ranks));
  }

  absl::Status Reset(const Episode& episode) override {
    if (batch_) RETURN_IF_ERROR(ExpectFastEngine("reset"));
    const std::shared_ptr<const Machine>& machine = loaded_->machine;
    ASSIGN_OR_RETURN(const EpisodeJobs chosen, JobsOf(*loaded_, episode));
    const auto& [scenario, jobs] = chosen;
    ASSIGN_OR_RETURN(
        std::vector<Outage> maintenance,
        ListMaintenance(*scenario, jobs, OriginOf(*scenario, jobs), machine->num_nodes()));
    std::unique_ptr<Engine> engine;
    if (scenario->options.engine == EngineKind::kFast) {
      engine = std::make_unique<FastEngine>(machine);
    } else {
      ASSIGN_OR_RETURN(engine, MakeSimGridEngine(machine, OriginOf(*scenario, jobs)));
    }
    const auto reader = std::make_shared<SubmissionReader>(scenario);
    const auto read = [reader, loaded = loaded_](const SubmitJob& submission) {
      absl::StatusOr<Job> job = reader->Read(submission);
      const absl::Status fitted = job.ok() ? FitSubmission(*loaded, *job) : job.status();
      return fitted.ok() ? std::move(job) : absl::StatusOr<Job>(fitted);
    };
    batch_ = std::make_unique<BatchSystem>(
        scenario, jobs, machine, std::move(engine), episode.seed,
        RecordingFor(scenario->options, loaded_->elastisim.files), read);
    episode_ = episode;
    scenario_ = scenario;
    times_alone_ = std::make_shared<TimesAlone>(machine, loaded_->scenario->options);
    info_ = {machine->info(),
             jobs.size(),
             OriginOf(*scenario, jobs),
             scenario->subscriptions,
             scenario->options.allow_oversubscription,
             loaded_->warnings,
             {},
             episode.seed};
    info_.allocates_shares = scenario->options.machine.allocate == Allocate::kShares;
    if (const std::optional<PlatformSpec>& platform = loaded_->machine_spec->platform;
        platform && platform->inventory)
      info_.slurm_conf = platform->inventory->slurm_conf;
    info_.slurm_accounts = scenario->slurm_accounts;
    info_.launch_delay = scenario->options.launch_delay;
    info_.grid = scenario->grid;
    std::ranges::copy_if(
        scenario->reservations, std::back_inserter(info_.reservations),
        [this](const AdvanceReservation& one) { return one.end > info_.start_time; });
    if (const std::optional<WarmStart>& warm = scenario->warm_start) {
      info_.past_usage = warm->past_usage;
      for (PastUsage& usage : info_.past_usage) usage.age += info_.start_time - warm->time;
    }
    // A generated workload exists only for its episode.
    const std::span<const Job> listed = loaded_->scenario->workload.jobs;
    if (!jobs.empty())
      info_.workload_start = (listed.empty() ? jobs : listed).front().request.submit_time;
    info_.maintenance = std::move(maintenance);
    return absl::OkStatus();
  }

  absl::StatusOr<std::unique_ptr<LocalSimulation>> Copy() const override {
    RETURN_IF_ERROR(ExpectFastEngine("forked"));
    return std::make_unique<InProcess>(*this);
  }
  absl::StatusOr<std::unique_ptr<Simulation>> Fork() override { return Copy(); }

  double elapsed() const override { return batch_->now(); }
  double Utilization() const override { return batch_->Utilization(); }

  double joules() const override { return batch_->history().energy.joules; }
  Summary Summarize() const override { return FiguresOf(Record()).summary; }

  std::optional<JobDelay> DelayOf(JobIndex job) const override {
    const JobRecord& record = batch_->history().jobs[Raw(job)];
    const RunRecord run = Record();
    if (!CountsInMeans(run, record)) return std::nullopt;
    return JobDelay{WaitingTime(run, record),
                    BoundedSlowdown(TurnaroundTime(run, record), WorkTime(run, record))};
  }

 private:
  // The files of one set of results, of which ranks.csv may begin long before the others.
  struct Output {
    explicit Output(ResultSink& sink) : files(sink), ranks(files) {}

    FileList files;
    RankTable ranks;
  };

  absl::StatusOr<Summary> Finish(Output& output) const {
    RETURN_IF_ERROR(output.ranks.Finish(batch_->history().ranks));
    RunRecord run = Record();
    run.calendar = CalendarOf(scenario_->workload);
    return WriteAllResults(run, output.files);
  }

  RunRecord Record() const {
    return {*scenario_,
            loaded_->elastisim.files,
            episode_,
            *loaded_->machine,
            batch_->history(),
            batch_->now(),
            [this](const Job& job) { return times_alone_->Of(job); }};
  }

  absl::Status ExpectFastEngine(const char* action) const {
    if (loaded_->scenario->options.engine == EngineKind::kFast) return absl::OkStatus();
    return absl::FailedPreconditionError(
        fmt::format("on the simgrid engine, a simulation can be {} only on a server", action));
  }

  std::shared_ptr<const LoadedScenario> loaded_;
  Episode episode_;
  std::shared_ptr<const Scenario> scenario_;  // of that episode
  std::shared_ptr<TimesAlone> times_alone_;   // Forks share it.
  SimulationInfo info_;
  std::unique_ptr<BatchSystem> batch_;
  std::optional<Output> early_;
};

}  // namespace

absl::StatusOr<std::unique_ptr<LocalSimulation>> StartSimulation(
    std::shared_ptr<const LoadedScenario> loaded, const Episode& episode) {
  auto simulation = std::make_unique<InProcess>(std::move(loaded));
  RETURN_IF_ERROR(simulation->Reset(episode));
  return simulation;
}

absl::StatusOr<std::unique_ptr<Simulation>> OpenSimulation(const ScenarioSpec& spec,
                                                           InputSource& source) {
  ASSIGN_OR_RETURN(auto loaded, LoadScenario(spec, source));
  return StartSimulation(std::move(loaded), spec.episode);
}

}  // namespace batchloop
