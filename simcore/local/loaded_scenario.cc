#include "simcore/local/loaded_scenario.h"

#include "simcore/batch/eligibilities.h"
#include "simcore/execution/job_check.h"
#include "simcore/execution/trace_check.h"
#include "simcore/formats/text/calendar.h"
#include "simcore/formats/text/spelling.h"
#include "simcore/formats/workloads/job_fields.h"
#include "simcore/local/flexible_input.h"
#include "simcore/local/grid_input.h"
#include "simcore/local/outage_input.h"
#include "simcore/local/reservation_input.h"
#include "simcore/local/run_alone.h"
#include "simcore/local/snapshot_machine.h"
#include "simcore/local/warm_input.h"
#include "simcore/local/watts_input.h"
#include "simcore/machine/core_machine.h"
#include "simcore/machine/first_nodes.h"
#include "simcore/machine/flat_machine.h"
#include "simcore/machine/generated_machine.h"
#include "simcore/machine/node_kinds.h"
#include "simcore/machine/switched_machine.h"
#include "simcore/model/request_fit.h"
#include "simcore/model/status.h"
#include "simcore/simgrid/simgrid_machine.h"
#include "simcore/workload/added_applications.h"
#include "simcore/workload/generators.h"
#include "simcore/workload/job_counts.h"
#include "simcore/workload/log_fit.h"
#include "simcore/workload/machine_fit.h"
#include "simcore/workload/resampling.h"
#include "simcore/workload/speedup_models.h"
#include "simcore/workload/stated_traffic.h"
#include "simcore/workload/transforms.h"

namespace batchloop {

namespace {

// Fitting has warned of the jobs that lack anything else.
void WarnOfMissingHardware(const Workload& workload, const Machine& machine, Allocate allocate,
                           std::vector<std::string>& warnings) {
  if (machine.nodes_alike()) return;
  const NodeSet all(NodeRange{0, machine.num_nodes()});
  Eligibilities eligibilities(machine, allocate);
  uint64_t count = 0;
  std::string first;
  for (const Job& job : workload.jobs) {
    const Eligibilities::Shared found = job.application ? eligibilities.Of(job) : nullptr;
    if (!found || found->lack.empty() ||
        !FindEligibility(machine.info(), allocate, job, all).lack.empty())
      continue;
    if (count++ == 0) first = fmt::format("job {}: {}", Quoted(job.request.id), found->lack);
  }
  if (count == 0) return;
  warnings.push_back(fmt::format("{}: {} can never run for lack of hardware; the first is {}",
                                 workload.file, CountOfJobs(count), first));
}

// Such a workload was made to keep that many nodes busy, so on more its jobs may never wait.
void WarnOfLargerPlatform(const LoadedScenario& loaded, const Scenario& scenario,
                          std::vector<std::string>& warnings) {
  const Workload& workload = scenario.workload;
  const std::optional<PlatformSpec>& platform = loaded.machine_spec->platform;
  if (!platform || !NeedsSimGrid(*platform) || scenario.options.nodes > 0 || workload.counts_cpus ||
      workload.machine_size == 0 || workload.machine_size >= loaded.hosts->num_nodes())
    return;
  warnings.push_back(fmt::format(
      "{0} is for {1} nodes, and runs on all {2} of {3}; --nodes {1} takes only the first",
      workload.file, workload.machine_size, loaded.hosts->num_nodes(), platform->file));
}

// Outside a log's span the machine has only a part of its real work.
void WarnOfWindowPastLog(const Workload& workload, std::vector<std::string>& warnings) {
  if (!workload.measured || !workload.logged || workload.logged->empty()) return;
  const TimeSpan& logged = *workload.logged;
  TimeSpan window = *workload.measured;
  if (window.start == -kNever) window.start = logged.start;
  if (window.end == kNever) window.end = logged.end;
  constexpr double kLeastCovered = 0.9;
  if (window.Within(logged).seconds() >= kLeastCovered * window.seconds()) return;
  const std::optional<Calendar> calendar = CalendarOf(workload);
  warnings.push_back(fmt::format(
      "{}: it covers only {:.0f}% of the window of measurement, from {} to {}, so the window's "
      "utilization is too low; leave out the end of the window that lies outside",
      workload.file, 100 * window.Within(logged).seconds() / window.seconds(),
      DescribeTime(logged.start, calendar), DescribeTime(logged.end, calendar)));
}

using SharedMachine = std::shared_ptr<const Machine>;

constexpr uint32_t kTrainingGpus = 4;

// A platform that we have written ourselves.
absl::StatusOr<SharedMachine> LoadOwnXml(const std::string& name, const std::string& xml) {
  ASSIGN_OR_RETURN(PlatformSpec platform, ReadPlatformText(name, xml));
  platform.tcp_window_bytes = kNever;
  platform.pfs_read_links = {kFlatMachineReadLink};
  platform.pfs_write_links = {kFlatMachineWriteLink};
  return LoadSimGridMachine(platform);
}

absl::StatusOr<SharedMachine> InSimGrid(const Machine& generated) {
  ASSIGN_OR_RETURN(const std::string xml, GeneratedMachineXml(generated));
  ASSIGN_OR_RETURN(const SharedMachine loaded, LoadOwnXml(generated.name(), xml));
  return std::make_shared<const Machine>(WithDescription(*loaded, generated));
}

SharedMachine MakeWithoutSimGrid(const PlatformSpec& platform) {
  if (platform.topology) {
    return MakeGeneratedMachine(platform.file, *platform.topology,
                                platform.inventory.value_or(InventoryOf(*platform.topology)));
  }
  return MakeSwitchedMachine(platform.file, *platform.inventory);
}

// What a node can send. Where nodes are cores, that is a core's part of its host's link.
absl::StatusOr<double> SendingRate(const Machine& hosts, bool by_core) {
  const HostKind& kind = hosts.KindOf(HostId{0});
  double rate = kNever;
  for (const OwnLink& link : kind.own_links) {
    if (link.sends) rate = std::min(rate, link.bytes_per_second / (link.receives ? 2 : 1));
  }
  if (rate == kNever)
    return BadInput("{}: --communication needs a cluster whose nodes have links of their own",
                    hosts.name());
  return by_core ? rate / kind.cores : rate;
}

absl::StatusOr<SharedMachine> MakeHosts(const MachineSpec& spec, const MachineOptions& options,
                                        bool fast) {
  if (spec.platform) {
    if (options.cores > 0 || options.gpus > 0 || options.memory != 0)
      return BadInput(
          "--cores, --gpus and --memory are for a flat machine; a platform states its own");
    if (fast && !spec.platform->first_trace.empty()) {
      return BadInput(
          "{}: only the simgrid engine follows availability traces; use --engine simgrid",
          spec.platform->first_trace);
    }
    if (NeedsSimGrid(*spec.platform)) return LoadSimGridMachine(*spec.platform);
    SharedMachine generated = MakeWithoutSimGrid(*spec.platform);
    return fast ? std::move(generated) : InSimGrid(*generated);
  }
  if (options.cores > limits::kNodes || options.gpus > limits::kGpusPerNode) {
    return PastLimit("a node is", "{} cores or {} GPUs", limits::kNodes, limits::kGpusPerNode);
  }
  if (options.memory != 0)
    RETURN_IF_ERROR(WithContext("--memory", CheckNodeMemory(options.memory)));
  if (fast) return MakeFlatMachine(spec.flat_nodes, options);
  return LoadOwnXml(kFlatMachineName, FlatMachineXml(spec.flat_nodes, options));
}

absl::Status AddMachine(MachineSpec spec, const ScenarioSpec& options, uint32_t max_nodes,
                        LoadedScenario& loaded) {
  const bool by_core = options.machine.allocate == Allocate::kCores;
  const bool fast = options.engine == EngineKind::kFast;
  if (by_core && !fast) return BadInput("only the fast engine allocates cores");
  ASSIGN_OR_RETURN(loaded.machine, MakeHosts(spec, options.machine, fast));
  if (spec.platform && options.nodes > 0) {
    ASSIGN_OR_RETURN(loaded.machine, FirstNodesOf(*loaded.machine, options.nodes));
  }
  if (!options.machine.watts.empty()) {
    ASSIGN_OR_RETURN(loaded.machine, WithWatts(*loaded.machine, options.machine.watts));
  }
  loaded.hosts = loaded.machine;
  loaded.machine_spec = std::make_shared<const MachineSpec>(std::move(spec));
  if (options.shaping.communication > 0) {
    ASSIGN_OR_RETURN(loaded.sending_rate, SendingRate(*loaded.machine, by_core));
  }
  if (by_core) {
    ASSIGN_OR_RETURN(loaded.machine, SplitIntoCores(loaded.machine, max_nodes));
  }
  return absl::OkStatus();
}

absl::StatusOr<std::span<const Job>> JobsIn(const Workload& workload, const Window& window) {
  const std::span<const Job> all = workload.jobs;
  if (window.first_job > 0 && window.first_job >= all.size()) {
    return BadInput("window: expected a first job below {}, the number of jobs, found {}",
                    all.size(), window.first_job);
  }
  const std::span<const Job> rest = all.subspan(window.first_job);
  return window.num_jobs == 0 ? rest : rest.first(std::min(rest.size(), window.num_jobs));
}

// Only a machine can tell how many nodes a job has that spreads.
absl::Status ExpectSizes(const Workload& workload) {
  const auto spreads = [](const Job& job) { return job.request.resources->spreads; };
  if (std::ranges::none_of(workload.jobs, spreads)) return absl::OkStatus();
  return BadInput(
      "{}: flexible jobs count nodes, and some jobs name only cores or GPUs; give --nodes and "
      "--cores, or --platform",
      workload.file);
}

// The steps that come before the window. `loaded` may lack a machine, unless estimates are wanted.
absl::Status Shape(const ScenarioSpec& options, const LoadedScenario& loaded, Workload& workload,
                   std::vector<std::string>& warnings) {
  const SharedMachine& machine = loaded.machine;
  RETURN_IF_ERROR(CutAndScale(options.shaping, workload));
  if (!machine) {
    CompleteFlexibleJobs(options, nullptr, workload.jobs);
    if (!AddsApplications(options.shaping)) return absl::OkStatus();
    // A range of sizes cannot be fitted to a machine later.
    if (workload.counts_cpus && !workload.has_one_cpu_per_node) {
      warnings.emplace_back(
          "flexible jobs count nodes, so each CPU of the log has become a node; for larger nodes, "
          "give --nodes and --cores, or --platform");
    }
    if (workload.counts_cpus) CountCpusAsNodes(workload);
    return ExpectSizes(workload);
  }
  RETURN_IF_ERROR(
      FitToMachine({machine->info(), loaded.hosts->info(), options}, workload, warnings));
  RETURN_IF_ERROR(FitTraces(*machine, options.machine.allocate, workload, warnings));
  const bool exact = options.shaping.estimates == Estimates::kExact;
  // An estimate runs the job before any scheduler has mapped its storage.
  RETURN_IF_ERROR(CheckWorkload(workload, *machine, options.scheduler_maps_storage && !exact));
  WarnOfMissingHardware(workload, *machine, options.machine.allocate, warnings);
  CompleteFlexibleJobs(options, machine.get(), workload.jobs);
  if (machine->info().reconfigurable) {
    WarnOfUnusableTraffic(workload, warnings);
    StateTraffic(workload);
  }
  return exact ? AddExactEstimates(machine, options, workload) : absl::OkStatus();
}

absl::StatusOr<Workload> Generate(const LoadedScenario& loaded, uint64_t seed) {
  const WorkloadOptions& options = loaded.scenario->options.shaping;
  const Site site = SiteOf(loaded.machine->info());
  const uint32_t most = loaded.scenario->limits.jobs;
  if (options.jobs > most) return PastLimit("the workload is", "{} jobs (--max-jobs)", most);
  const bool lublin = options.generate == Generator::kLublin;
  if (!lublin && site.gpus == 0)
    return BadInput("{}: expected nodes with GPUs for deep learning", loaded.machine->name());
  Workload workload = (lublin ? GenerateLublin : GenerateDeepLearning)(options.jobs, site, seed);
  if (!workload.jobs.empty()) {
    workload.logged = {workload.jobs.front().request.submit_time,
                       workload.jobs.back().request.submit_time};
  }
  // A generator makes its jobs for the machine, and names nothing that the machine does not state.
  std::vector<std::string> unused_warnings;
  RETURN_IF_ERROR(Shape(loaded.scenario->options, loaded, workload, unused_warnings));
  if (const std::optional<WarmStart>& warm = loaded.scenario->warm_start) {
    for (Job& job : workload.jobs) job.request.submit_time += warm->time;
    for (std::optional<TimeSpan>* span : {&workload.logged, &workload.measured}) {
      if (*span) **span = {(*span)->start + warm->time, (*span)->end + warm->time};
    }
    const std::vector<Job>& taken_over = loaded.scenario->workload.jobs;
    workload.jobs.insert(workload.jobs.begin(), taken_over.begin(), taken_over.end());
    SortBySubmission(workload.jobs);
  }
  return workload;
}

absl::StatusOr<std::shared_ptr<const LoadedScenario>> LoadInputs(const ScenarioSpec& spec,
                                                                 InputSource& source,
                                                                 MachineNeed need,
                                                                 WorkloadReader read_workload) {
  RETURN_IF_ERROR(CheckOptions(spec.shaping));
  source.BeginDigests();
  ASSIGN_OR_RETURN(Inputs inputs, ReadInputs(spec, source, need, read_workload));
  RETURN_IF_ERROR(
      ParseSpeedupModels(spec.shaping.speedup, inputs.scenario.speedup_tables).status());
  LoadedScenario loaded{.elastisim = std::move(inputs.elastisim)};
  ScenarioSpec& options = inputs.scenario.options;
  if (options.machine.allocate == Allocate::kShares && options.allow_oversubscription)
    return BadInput(
        "--allocate shares never over-commits a node, so it cannot allow oversubscription");
  const WorkloadDates dates = DatesOf(inputs);
  if (inputs.snapshot) RETURN_IF_ERROR(CompleteMachine(*inputs.snapshot, inputs));
  if (options.shaping.warm) RETURN_IF_ERROR(TakeSnapshotOfLog(inputs));
  if (inputs.platform || inputs.flat_nodes > 0) {
    if (!inputs.platform && options.shaping.generate == Generator::kDeepLearning &&
        options.machine.gpus == 0) {
      options.machine.gpus = kTrainingGpus;
    }
    RETURN_IF_ERROR(AddMachine({std::move(inputs.platform), inputs.flat_nodes}, options,
                               source.limits().nodes, loaded));
    WarnOfLargerPlatform(loaded, inputs.scenario, inputs.warnings);
    WarnOfOddWatts(*loaded.hosts, inputs.scenario, inputs.warnings);
    RETURN_IF_ERROR(AddFailures(*loaded.machine, inputs));
  }
  Workload& workload = inputs.scenario.workload;
  RETURN_IF_ERROR(Shape(options, loaded, workload, inputs.warnings));
  WarnOfWindowPastLog(workload, inputs.warnings);
  WarnOfIdleOutages(inputs);
  WarnOfIdleFlexibility(inputs.scenario, inputs.warnings);
  if (loaded.machine) AddNodeStates(*loaded.machine_spec, *loaded.machine, inputs.scenario);
  if (inputs.snapshot) RETURN_IF_ERROR(BeginFrom(*std::move(inputs.snapshot), loaded, inputs));
  if (!spec.snapshot.empty()) DropUnknownReservations(inputs.scenario, inputs.warnings);
  if (loaded.machine) RETURN_IF_ERROR(AddGrid(*loaded.hosts, dates, spec.episode.window, inputs));
  if (spec.shaping.generate != Generator::kNone && !spec.shaping.columns.empty())
    inputs.warnings.emplace_back("--columns is not used: a generated workload has no table");
  if (spec.shaping.jitter > 0 && spec.shaping.generate == Generator::kNone &&
      !workload.jobs.empty() && std::ranges::all_of(workload.jobs, &Job::is_there_at_start))
    inputs.warnings.emplace_back("--jitter is not used: no job is submitted after the snapshot");
  const auto has_application = [](const Job& job) { return job.application != nullptr; };
  if (AddsApplications(spec.shaping) && spec.shaping.generate != Generator::kLublin &&
      std::all_of(workload.jobs.begin(), workload.jobs.end(), has_application)) {
    inputs.warnings.emplace_back(
        "no job becomes flexible or gets traffic: each has an application already");
  }
  inputs.scenario.inputs = source.Digests();
  loaded.scenario = std::make_shared<const Scenario>(std::move(inputs.scenario));
  loaded.warnings = std::move(inputs.warnings);
  loaded.explanation = std::move(inputs.explanation);
  return std::make_shared<const LoadedScenario>(std::move(loaded));
}

TargetMachine TargetOf(const LoadedScenario& loaded) {
  if (!loaded.machine) return {};
  const bool by_core = loaded.scenario->options.machine.allocate == Allocate::kCores;
  return {loaded.sending_rate, !loaded.machine->info().partitions.empty(),
          by_core ? loaded.machine->KindOf(HostId{0}).nodes_per_host : 0};
}

Workload WithJobs(const WorkloadHeader& header, std::span<const Job> jobs) {
  return {header, {jobs.begin(), jobs.end()}};
}

std::shared_ptr<Scenario> WithWorkload(const Settings& settings, Workload workload) {
  return std::make_shared<Scenario>(Scenario{settings, std::move(workload)});
}

}  // namespace

absl::StatusOr<std::shared_ptr<const LoadedScenario>> RestoreScenario(ResolvedScenario resolved) {
  LoadedScenario loaded{.scenario = std::make_shared<const Scenario>(std::move(resolved.scenario)),
                        .elastisim = std::move(resolved.elastisim),
                        .warnings = std::move(resolved.warnings)};
  RETURN_IF_ERROR(
      AddMachine(std::move(resolved.machine), loaded.scenario->options, limits::kNodes, loaded));
  return std::make_shared<const LoadedScenario>(std::move(loaded));
}

std::shared_ptr<const LoadedScenario> PinEpisode(const LoadedScenario& loaded,
                                                 const Episode& episode, Workload workload) {
  const auto pinned = std::make_shared<LoadedScenario>(loaded);
  pinned->pinned_jobs = WithWorkload(*loaded.scenario, std::move(workload));
  pinned->pinned_episode = episode;
  return pinned;
}

absl::StatusOr<std::shared_ptr<const LoadedScenario>> LoadScenario(const ScenarioSpec& spec,
                                                                   InputSource& source) {
  return LoadScenarioWith(ReadWorkload, spec, source);
}

absl::StatusOr<std::shared_ptr<const LoadedScenario>> LoadScenarioWith(WorkloadReader read_workload,
                                                                       const ScenarioSpec& spec,
                                                                       InputSource& source) {
  return LoadInputs(spec, source, MachineNeed::kRequired, read_workload);
}

absl::StatusOr<EpisodeJobs> JobsOf(const LoadedScenario& loaded, const Episode& episode) {
  if (loaded.pinned_jobs && episode == loaded.pinned_episode)
    return EpisodeJobs{loaded.pinned_jobs, loaded.pinned_jobs->workload.jobs};
  const Scenario& base = *loaded.scenario;
  const WorkloadOptions& shaping = base.options.shaping;
  const bool generates = shaping.generate != Generator::kNone;
  Workload generated;
  if (generates) {
    ASSIGN_OR_RETURN(generated, Generate(loaded, episode.seed));
  }
  const Workload& whole = generates ? generated : base.workload;
  ASSIGN_OR_RETURN(const std::span<const Job> jobs, JobsIn(whole, episode.window));
  const bool resamples = shaping.resample == Resample::kWeeks;
  if (!generates && !resamples && !AddsApplications(shaping) && shaping.jitter == 0 &&
      shaping.speedup_noise == 0)
    return EpisodeJobs{loaded.scenario, jobs};

  const auto scenario = WithWorkload(base, WithJobs(whole, jobs));
  if (resamples) RETURN_IF_ERROR(ResampleWeeks(shaping.load, episode.seed, scenario->workload));
  if (shaping.jitter > 0) RETURN_IF_ERROR(Jitter(shaping.jitter, episode.seed, scenario->workload));
  if (AddsApplications(shaping)) {
    RETURN_IF_ERROR(AddApplications(base, TargetOf(loaded), episode.seed, scenario->workload));
    CompleteFlexibleJobs(base.options, loaded.machine.get(), scenario->workload.jobs);
  }
  if (shaping.speedup_noise > 0)
    BlurSpeedupCurves(shaping.speedup_noise, episode.seed, scenario->workload.jobs);
  if (loaded.machine && loaded.machine->info().reconfigurable) StateTraffic(scenario->workload);
  return EpisodeJobs{scenario, scenario->workload.jobs};
}

absl::Status FitSubmission(const LoadedScenario& loaded, Job& job) {
  const ScenarioSpec& options = loaded.scenario->options;
  RETURN_IF_ERROR(FitToMachine({loaded.machine->info(), loaded.hosts->info(), options}, job));
  CompleteFlexibleJobs(options, loaded.machine.get(), {&job, 1});
  return absl::OkStatus();
}

absl::StatusOr<PreparedWorkload> PrepareWorkload(const ScenarioSpec& spec, InputSource& source) {
  if (spec.shaping.warm || !spec.snapshot.empty())
    return BadInput(
        "--warm and --snapshot are for runs: a workload's file cannot have running jobs");
  if (spec.shaping.speedup_noise > 0)
    return BadInput("--speedup-noise is for runs; give it when you run the converted workload");
  const bool needs_machine = spec.shaping.estimates == Estimates::kExact ||
                             spec.shaping.communication > 0 ||
                             spec.shaping.generate != Generator::kNone;
  ASSIGN_OR_RETURN(
      const auto loaded,
      LoadInputs(spec, source, needs_machine ? MachineNeed::kRequired : MachineNeed::kIfGiven,
                 ReadWorkload));
  ASSIGN_OR_RETURN(const EpisodeJobs episode, JobsOf(*loaded, spec.episode));
  PreparedWorkload prepared{WithJobs(episode.scenario->workload, episode.jobs), loaded->warnings,
                            loaded->explanation};
  Workload& workload = prepared.workload;
  if (loaded->machine) workload.machine_size = loaded->machine->num_nodes();
  DropMissingDependencies(workload);
  return prepared;
}

}  // namespace batchloop
