#include "tests/fuzz/targets.h"

#include <google/protobuf/io/tokenizer.h>
#include <google/protobuf/stubs/logging.h>
#include <google/protobuf/text_format.h>
#include <unistd.h>

#include <filesystem>
#include <fstream>

#include "server/store/stored_run.h"
#include "server/worker/limits_wire.h"
#include "server/worker/request_handler.h"
#include "simcore/audit/audit.h"
#include "simcore/formats/platforms/batsim_events.h"
#include "simcore/formats/platforms/sacctmgr_file.h"
#include "simcore/formats/platforms/slurm_conf.h"
#include "simcore/formats/scenario_reader.h"
#include "simcore/local/local_simulation.h"
#include "simcore/model/formula.h"
#include "simcore/model/status.h"
#include "simcore/model/traffic_statement.h"
#include "simcore/scheduling/link_choice.h"
#include "simcore/slurm_model/site.h"
#include "simcore/workload/speedup_models.h"

namespace batchloop {

namespace {

constexpr Limits kLimits{.input_bytes = 1 << 20, .nodes = 4096, .jobs = 1000};

constexpr const char* kJobs = R"({"jobs": [
  {"type": "adaptive", "submit_time": 0, "num_nodes_min": 1, "num_nodes_max": 6, "arguments": {"x": 3}, "application_model": "a"},
  {"type": "malleable", "submit_time": 0, "num_nodes_min": 1, "num_nodes_max": 8, "arguments": {"x": 1}, "application_model": "a"},
  {"type": "rigid", "submit_time": 9, "num_nodes": 2, "walltime": 50, "arguments": {"x": 2}, "application_model": "a"}]})";
constexpr const char* kApplication =
    R"({"phases": [{"iterations": 4, "evolving_request": "1 + phase_iteration",
  "tasks": [{"type": "idle", "delay": "x", "pattern": "uniform"}, {"type": "pfs_write", "bytes": 1e11, "pattern": "uniform"}]}]})";

bool Loads(const ScenarioSpec& spec, const Bundle& files) {
  BundleSource source(files, kLimits);
  return LoadScenario(spec, source).ok();
}

// A workload in any format, gzipped or not. Each way of allocating fits its requests differently.
bool ReadAnyWorkload(std::string_view input) {
  const Bundle files = {{"w", std::string(input)}, {"a", kApplication}};
  for (const Allocate allocate : {Allocate::kShares, Allocate::kCores}) {
    Loads({.nodes = 8,
           .workload = "w",
           .machine = {.cores = 4, .gpus = 2, .memory = 0x1p34, .allocate = allocate},
           .shaping = {.replay_cancelled = true},
           .scheduler_limits_resources = true},
          files);
  }
  return Loads({.nodes = 8, .workload = "w"}, files);
}

bool ReadApplication(std::string_view input) {
  return Loads({.nodes = 8, .workload = "w"}, {{"w", kJobs}, {"a", std::string(input)}});
}

// A speed table, for jobs that ask it in different ways.
bool ReadTimesOfJobs(std::string_view input) {
  bool is_taken = false;
  for (const char* size :
       {R"("type": "malleable", "num_nodes_min": 1, "num_nodes_max": 8)",
        R"("type": "moldable", "num_nodes_min": 1, "num_nodes_max": 8, "num_gpus_per_node_min": 1,
           "num_gpus_per_node_max": 2)",
        R"("type": "rigid", "num_gpus": 3)"}) {
    const std::string jobs = fmt::format(
        R"([{{{}, "submit_time": 0, "arguments": {{"batch_size": 64}},
              "application_model": {{"speed_table": "t"}}}}])",
        size);
    is_taken |= Loads({.nodes = 8,
                       .workload = "w",
                       .machine = {.gpus = 2, .allocate = Allocate::kShares},
                       .shaping = {.estimates = Estimates::kExact}},
                      {{"w", jobs}, {"t", std::string(input)}});
  }
  return is_taken;
}

// Loading replays it without a machine.
bool ReadMpiTrace(std::string_view input) {
  constexpr const char* kReplay =
      R"([{"type": "rigid", "submit_time": 0, "num_nodes": 2, "application_model": {"trace": "t"}}])";
  return Loads({.nodes = 8, .workload = "w"},
               {{"w", kReplay}, {"t", std::string(input)}, {"a", "0 barrier"}, {"b", "1 barrier"}});
}

bool ReadConfiguration(std::string_view input) {
  return Loads({.config = "c", .nodes = 8},
               {{"c", std::string(input)}, {"w", kJobs}, {"a", kApplication}});
}

// Our reader alone: SimGrid loads one platform in a process.
bool ReadPlatformXml(std::string_view input) {
  const Bundle files = {{"p", std::string(input)}, {"trace", "0 1\n5 0.5\n"}};
  BundleSource source(files, kLimits);
  return ReadPlatformOnly({.platform = "p"}, source).ok();
}

bool ReadOutageTable(std::string_view input) {
  return Loads({.nodes = 8, .workload = "w", .failures = {.outages = "o"}},
               {{"w", kJobs}, {"a", kApplication}, {"o", std::string(input)}});
}

// As each kind of series, on a clock without dates and on one with local times.
bool ReadTimeSeries(std::string_view input) {
  const Bundle files = {{"w", kJobs}, {"a", kApplication}, {"s", std::string(input)}};
  bool any_loads = false;
  for (const auto series :
       {&ScenarioSpec::carbon, &ScenarioSpec::price, &ScenarioSpec::power_cap}) {
    for (const bool is_placed : {false, true}) {
      ScenarioSpec spec{.nodes = 8, .workload = "w", .machine = {.watts = "idle=1,busy=2"}};
      spec.*series = "s";
      if (is_placed) {
        spec.grid_start = "2024-03-30";
        spec.grid_zone = "Europe/Berlin";
        spec.grid_repeat = true;
      }
      any_loads |= Loads(spec, files);
    }
  }
  return any_loads;
}

bool ReadWattsOption(std::string_view input) {
  return Loads({.platform = "p", .workload = "w", .machine = {.watts = std::string(input)}},
               {{"w", kJobs},
                {"a", kApplication},
                {"p",
                 "NodeName=n[1-6] CPUs=2 Features=ib\nNodeName=g[1-2] Gres=gpu:a100:2\n"
                 "PartitionName=all Nodes=ALL Default=YES\nPartitionName=gpu Nodes=g[1-2]"}});
}

// Whatever the state, a run can take it over. Each way of allocating places its jobs differently.
bool ReadAnySnapshot(std::string_view input) {
  const Bundle files = {{"w", kJobs}, {"a", kApplication}, {"s", std::string(input)}};
  bool any_loads = false;
  for (const Allocate allocate : {Allocate::kNodes, Allocate::kShares, Allocate::kCores}) {
    for (const uint32_t nodes : {0, 8}) {
      const ScenarioSpec spec{.nodes = nodes,
                              .workload = "w",
                              .snapshot = {"s"},
                              .snapshot_at = nodes > 0 ? "" : "2025-03-01 02:00",
                              .machine = {.allocate = allocate}};
      BundleSource source(files, kLimits);
      const auto simulation = OpenSimulation(spec, source);
      if (!simulation.ok()) continue;
      any_loads = true;
      if (StepReply reply; !(*simulation)->Step({}, kNever, reply).ok()) std::abort();
    }
  }
  return any_loads;
}

bool ReadEventFile(std::string_view input) {
  const auto drains = ReadBatsimEvents({"e", std::string(input)}, 8);
  if (!drains.ok()) return false;
  const auto is_empty = [](const Outage& drain) {
    return drain.nodes.empty() || drain.end <= drain.start;
  };
  if (std::ranges::any_of(*drains, is_empty) ||
      !std::ranges::is_sorted(*drains, {}, &Outage::start))
    std::abort();
  return LooksLikeBatsimEvents(input);
}

// It stands for both tables of a run.
bool ReadResults(std::string_view input) {
  const Bundle files = {{"r/summary.json", R"({"nodes": 8})"},
                        {"r/jobs.csv", std::string(input)},
                        {"r/allocations.csv", std::string(input)}};
  BundleSource source(files, kLimits);
  return AuditResults("r", source).ok();
}

bool ReadSlurmSettings(std::string_view input) {
  const Bundle files = {{"c", std::string(input)}, {"nodes.conf", "NodeName=n[1-4]\n"}};
  BundleSource source(files, kLimits);
  const auto lines = ReadSlurmConf("c", source);
  return lines.ok() && std::all_of(lines->begin(), lines->end(), [](const ConfLine& line) {
           return ExpandHostList(line.front()).ok();
         });
}

bool ReadSlurmAccounts(std::string_view input) {
  SimulationInfo info{.machine = {1, {{NodeSet(NodeRange{0, 1})}}}};
  const Bundle files = {{"dump", "Account - 'a'\n"}};
  BundleSource source(files, kLimits);
  const auto joined = JoinSacctmgrFiles({"accounts", std::string(input)}, source);
  if (!joined.ok()) return false;
  info.slurm_accounts = *joined;
  return slurm_model::ReadSite(info, {}).ok();
}

// The text stands for one of a cluster's three files, by what it has. The machine is built too.
bool ReadSlurmPlatform(std::string_view input) {
  Bundle files = {{"w", kJobs},
                  {"a", kApplication},
                  {"nodes.conf", "NodeName=n[1-4] Gres=gpu:2\n"},
                  {"slurm.conf", "Include nodes.conf\n"}};
  const auto has = [input](const char* word) { return input.find(word) != std::string_view::npos; };
  const char* name = has("File=") ? kGresConf : "slurm.conf";
  files[has("SwitchName") ? kTopologyConf : name] = input;
  // SimGrid loads one platform in a process.
  return LooksLikeSlurmConf(files["slurm.conf"]) &&
         Loads({.platform = "slurm.conf", .workload = "w"}, files);
}

bool ReadSpeedupOption(std::string_view input) {
  const SpeedupCurve table{{{2, 1}, {4, 1.9}, {16, 1.5}}};
  const auto models = ParseSpeedupModels(input, {&table, 1});
  if (!models.ok()) return false;
  for (const SpeedupModel& model : *models) {
    for (const uint32_t size : {1U, 7U, limits::kNodes}) {
      const auto [nodes, curve] = model.ScalingAt(size);
      if (!nodes.Contains(size) || curve->At(size) != 1 || !(curve->At(nodes.min) > 0))
        std::abort();
    }
  }
  return true;
}

bool ReadFormula(std::string_view input) {
  const absl::StatusOr<Formula> formula = Formula::Compile(std::string(input));
  if (formula.ok()) formula->Evaluate(std::vector<double>(formula->variables().size(), 3));
  return formula.ok();
}

bool ReadStatedTraffic(std::string_view input) {
  const GroupShares shares = {{0, 2}, {1, 1}, {2, 1}};
  ChooseLinks(shares, WeightsOfTraffic(shares, std::string(input)), 8);
  return ParseTraffic(input).ok();
}

bool ReadJournal(std::string_view input) {
  const google::protobuf::LogSilencer quiet;
  const std::filesystem::path folder =
      std::filesystem::temp_directory_path() / fmt::format("batchloop-fuzz-{}", getpid());
  create_directory(folder);
  std::ofstream(folder / "journal") << input;
  std::ofstream(folder / "inputs") << "batchloop inputs 2\n";
  const auto open = [&folder](RecordFile::Access access) {
    StoredRun run(folder, access, [](std::string_view, const std::string&) {});
    return run.Open().ok() && run.OpenJournal().ok();
  };
  // The second time, it has a status to go by.
  const bool opened = open(RecordFile::Access::kWrite);
  if (opened != open(RecordFile::Access::kRead)) std::abort();
  remove_all(folder);
  return opened;
}

// A v1.StepManyRequest in the text format, whose steps all go to one simulation.
bool TakeSteps(std::string_view input) {
  const google::protobuf::LogSilencer quiet;
  v1::StepManyRequest steps;
  if (!google::protobuf::TextFormat::ParseFromString(std::string(input), &steps)) return false;
  stored::Inputs inputs;
  inputs.mutable_scenario()->set_nodes(8);
  inputs.mutable_scenario()->set_workload("w");
  for (const auto& [name, content] : Bundle{{"w", kJobs}, {"a", kApplication}}) {
    v1::FileChunk& file = *inputs.add_files();
    file.set_name(name);
    file.set_data(content);
  }
  RequestHandler handler([](const worker::Reply& /*file*/) {});
  worker::Request request;
  const auto handle = [&] {
    worker::Reply reply;
    handler.Handle(request, reply);
    return !reply.has_error();
  };
  request.mutable_open()->set_inputs(inputs.SerializeAsString());
  ToWire(kLimits, *request.mutable_open()->mutable_limits());
  bool accepted = handle();
  for (const v1::StepRequest& step : steps.requests()) {
    request.mutable_step()->set_request(step.SerializeAsString());
    accepted &= handle();
    request.mutable_get_state();
    if (!handle()) std::abort();
  }
  request.mutable_get_results();
  return handle() && accepted;
}

}  // namespace

const std::map<std::string, FuzzTarget>& FuzzTargets() {
  static const std::map<std::string, FuzzTarget> targets = {
      {"swf", ReadAnyWorkload},         {"jobs", ReadAnyWorkload},
      {"sacct", ReadAnyWorkload},       {"sacct_json", ReadAnyWorkload},
      {"sacctmgr", ReadSlurmAccounts},  {"table", ReadAnyWorkload},
      {"pbs", ReadAnyWorkload},         {"lsf", ReadAnyWorkload},
      {"grid_engine", ReadAnyWorkload}, {"slurm_events", ReadAnyWorkload},
      {"batsim", ReadAnyWorkload},      {"batsim_events", ReadEventFile},
      {"outages", ReadOutageTable},     {"results", ReadResults},
      {"application", ReadApplication}, {"config", ReadConfiguration},
      {"platform", ReadPlatformXml},    {"formula", ReadFormula},
      {"slurm", ReadSlurmSettings},     {"slurm_platform", ReadSlurmPlatform},
      {"journal", ReadJournal},         {"step", TakeSteps},
      {"snapshot", ReadAnySnapshot},    {"traffic", ReadStatedTraffic},
      {"speed_table", ReadTimesOfJobs}, {"mpi_trace", ReadMpiTrace},
      {"speedup", ReadSpeedupOption},   {"series", ReadTimeSeries},
      {"watts", ReadWattsOption}};
  return targets;
}

}  // namespace batchloop
