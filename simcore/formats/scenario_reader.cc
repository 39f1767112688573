#include "simcore/formats/scenario_reader.h"

#include <algorithm>
#include <utility>

#include "simcore/base/limits.h"
#include "simcore/formats/applications/speed_table_reader.h"
#include "simcore/formats/platforms/platform_reader.h"
#include "simcore/formats/platforms/sacctmgr_file.h"
#include "simcore/formats/platforms/slurm_conf.h"
#include "simcore/formats/snapshots/snapshot_reader.h"
#include "simcore/model/status.h"

namespace batchloop {

namespace {

// The user's options, together with the few that a configuration can set too.
ScenarioSpec WithConfigured(ScenarioSpec options, const ScenarioSpec& configured) {
  options.runtime_arguments.insert(options.runtime_arguments.begin(),
                                   configured.runtime_arguments.begin(),
                                   configured.runtime_arguments.end());
  options.allow_oversubscription |= configured.allow_oversubscription;
  if (options.sample_every == 0) options.sample_every = configured.sample_every;
  return options;
}

// Some of sinfo's outputs have only the nodes that are out of service.
bool ListsAllNodes(const Snapshot& snapshot) {
  return std::ranges::any_of(snapshot.nodes, [](const auto& entry) {
    return entry.second.availability == Availability::kUp || entry.second.cpus > 0;
  });
}

class Reader {
 public:
  Reader(const ScenarioSpec& spec, InputSource& source)
      : spec_(spec), source_(source), findings_(source.limits()) {}

  absl::StatusOr<std::optional<PlatformSpec>> ReadMachine() {
    if (!spec_.config.empty()) {
      ASSIGN_OR_RETURN(const InputFile file, source_.Read(spec_.config, ""));
      config_ = ReadConfig(file, findings_);
      RETURN_IF_ERROR(findings_.status());
    }
    if (spec_.platform.empty() && (spec_.nodes > 0 || config_.platform_file.empty())) {
      return std::nullopt;
    }
    ASSIGN_OR_RETURN(const InputFile file,
                     Open(spec_.platform, config_.platform_file, "platform_file"));
    PlatformSpec platform{.text_order = !config_.file.empty(),
                          .pfs_read_links = config_.pfs_read_links,
                          .pfs_write_links = config_.pfs_write_links};
    // Slurm reads those settings itself, and a topic is warned of only the first time.
    if (spec_.shaping.for_slurm) findings_.WantsWarning(kLeftOutOfMachine);
    RETURN_IF_ERROR(ReadPlatform(file, source_, findings_, platform));
    if (spec_.nodes > 0 && !NeedsSimGrid(platform)) {
      return BadInput(
          "{}: --nodes takes a part only of a SimGrid platform; expected a platform or a "
          "number of nodes, not both",
          file.name);
    }
    return platform;
  }

  absl::StatusOr<Inputs> ReadAll(MachineNeed need, WorkloadReader read_workload) {
    Inputs inputs;
    ASSIGN_OR_RETURN(inputs.platform, ReadMachine());
    inputs.elastisim = config_.extras;
    Scenario& scenario = inputs.scenario = {config_.settings};
    scenario.options = WithConfigured(spec_, config_.settings.options);
    scenario.options.episode = {};
    scenario.limits = source_.limits();
    ASSIGN_OR_RETURN(scenario.workload,
                     ReadJobs(read_workload, scenario.options.runtime_arguments));
    if (!(spec_.sample_every >= 0 && spec_.sample_every <= limits::kSeconds))
      return BadInput("--sample-every: expected a time from 0 to {} s", limits::kSeconds);
    if (!(spec_.launch_delay >= 0 && spec_.launch_delay <= limits::kSeconds))
      return BadInput("--launch-delay: expected a time from 0 to {} s", limits::kSeconds);
    RETURN_IF_ERROR(ReadSnapshotInto(inputs));
    RETURN_IF_ERROR(CheckThrottles(scenario.workload));

    if (!spec_.failures.outages.empty()) {
      ASSIGN_OR_RETURN(inputs.outages, source_.Read(spec_.failures.outages, ""));
    }
    for (const auto& [name, series] :
         {std::pair(spec_.carbon, &inputs.carbon), std::pair(spec_.price, &inputs.price),
          std::pair(spec_.power_cap, &inputs.power_cap)}) {
      if (name.empty()) continue;
      ASSIGN_OR_RETURN(*series, source_.Read(name, ""));
    }
    if (!spec_.slurm_accounts.empty()) {
      ASSIGN_OR_RETURN(const InputFile accounts, source_.Read(spec_.slurm_accounts, ""));
      ASSIGN_OR_RETURN(scenario.slurm_accounts, JoinSacctmgrFiles(accounts, source_));
    }
    for (const std::string& name : spec_.shaping.speedup_table) {
      ASSIGN_OR_RETURN(const InputFile table, source_.Read(name, ""));
      ASSIGN_OR_RETURN(SpeedupCurve curve, ReadSpeedupCurve(table, findings_));
      if (curve.points.size() < 2)
        return BadInput("{}: expected times for two or more numbers of nodes", table.name);
      scenario.speedup_tables.push_back(std::move(curve));
    }
    const bool describes_nodes = spec_.machine != MachineOptions{};
    const bool lists_nodes = spec_.nodes == 0 && inputs.snapshot && ListsAllNodes(*inputs.snapshot);
    if (!inputs.platform && !lists_nodes &&
        (spec_.nodes > 0 || describes_nodes || need == MachineNeed::kRequired)) {
      const Workload& workload = scenario.workload;
      const uint32_t cores =
          workload.counts_cpus ? std::min(CoresOfFlatNode(spec_.machine), limits::kNodes) : 1;
      inputs.flat_nodes =
          spec_.nodes > 0 ? spec_.nodes : (workload.machine_size + cores - 1) / cores;
      if (inputs.flat_nodes > scenario.limits.nodes) {
        return PastLimit("the machine is", "{} nodes (--max-nodes)", scenario.limits.nodes);
      }
      if (inputs.flat_nodes == 0 && inputs.snapshot) {
        return BadInput(
            "{}: expected a machine: give --platform FILE, --nodes N, or sinfo's output as a "
            "further --snapshot",
            workload.file);
      }
      if (inputs.flat_nodes == 0) {
        return BadInput(
            "{}: expected a machine for these jobs: give --nodes N or --platform FILE (a log can "
            "state MaxProcs or MaxNodes in its header)",
            scenario.workload.file);
      }
    }
    inputs.warnings = findings_.warnings();
    inputs.explanation = findings_.explanation();
    return inputs;
  }

 private:
  absl::Status ReadSnapshotInto(Inputs& inputs) {
    if (spec_.snapshot.empty())
      return spec_.snapshot_at.empty() ? absl::OkStatus()
                                       : BadInput("--snapshot-at needs --snapshot");
    std::vector<InputFile> files;
    for (const std::string& name : spec_.snapshot) {
      ASSIGN_OR_RETURN(InputFile file, source_.Read(name, ""));
      files.push_back(std::move(file));
    }
    Workload& workload = inputs.scenario.workload;
    ASSIGN_OR_RETURN(Snapshot snapshot, ReadSnapshot(files, spec_, workload, findings_));
    if (workload.file.empty()) workload.file = snapshot.file;
    inputs.snapshot = std::move(snapshot);
    return absl::OkStatus();
  }

  absl::Status CheckThrottles(const Workload& workload) const {
    const bool fast = spec_.engine == EngineKind::kFast;
    for (const double share : spec_.throttle.shares)
      RETURN_IF_ERROR(WithContext("--throttle", CheckBandwidthShare(share, fast)));
    for (const Job& job : workload.jobs) {
      const absl::Status status = CheckBandwidthShare(job.request.bandwidth_share, fast);
      if (!status.ok())
        return WithContext(fmt::format("{}: jobs[{}].bandwidth_share", workload.file, job.position),
                           status);
    }
    return absl::OkStatus();
  }

  // The user's own choice goes before the configuration's.
  absl::StatusOr<InputFile> Open(const std::string& chosen, const std::string& configured,
                                 const char* key) {
    if (!chosen.empty()) return source_.Read(chosen, "");
    absl::StatusOr<InputFile> file = source_.Read(configured, config_.file);
    RETURN_IF_ERROR(WithContext(fmt::format("{}: {}", config_.file, key), file.status()));
    return file;
  }

  absl::StatusOr<Workload> ReadJobs(WorkloadReader read_workload,
                                    std::span<const std::string> promised) {
    if (spec_.shaping.generate != Generator::kNone) {
      if (!spec_.workload.empty()) return BadInput("expected a workload or a generator, not both");
      return Workload{{.file = "the generator"}};
    }
    if (spec_.workload.empty() && config_.jobs_file.empty()) {
      if (!spec_.snapshot.empty()) return Workload{};
      if (config_.file.empty())
        return BadInput("expected a workload or an ElastiSim configuration");
      return BadInput("{}: jobs_file: expected a file name, found nothing", config_.file);
    }
    ASSIGN_OR_RETURN(const InputFile file, Open(spec_.workload, config_.jobs_file, "jobs_file"));
    ASSIGN_OR_RETURN(Workload workload,
                     read_workload(file, spec_.shaping,
                                   {source_, spec_.workload.empty() ? config_.file : file.name,
                                    promised, spec_.round_arguments},
                                   findings_));
    for (Job& job : workload.jobs) {
      if (spec_.kill_at_request && job.overrun_limit > 0) job.request.walltime = job.overrun_limit;
    }
    return workload;
  }

  const ScenarioSpec& spec_;
  InputSource& source_;
  Findings findings_;
  ElastiSimConfig config_;
};

}  // namespace

absl::StatusOr<Inputs> ReadInputs(const ScenarioSpec& spec, InputSource& source, MachineNeed need,
                                  WorkloadReader read_workload) {
  return Reader(spec, source).ReadAll(need, read_workload);
}

absl::StatusOr<std::optional<PlatformSpec>> ReadPlatformOnly(const ScenarioSpec& spec,
                                                             InputSource& source) {
  return Reader(spec, source).ReadMachine();
}

absl::StatusOr<PlatformSpec> ReadPlatformText(const std::string& name, const std::string& xml) {
  const Bundle no_files;
  BundleSource source(no_files);
  Findings findings;
  PlatformSpec platform;
  RETURN_IF_ERROR(ReadPlatform({name, xml}, source, findings, platform));
  return platform;
}

}  // namespace batchloop
