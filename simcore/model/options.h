#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "simcore/base/limits.h"
#include "simcore/model/episode.h"
#include "simcore/model/ids.h"
#include "simcore/model/option_forms.h"
#include "simcore/model/throttle.h"

namespace batchloop {

enum class EngineKind : uint8_t { kFast, kSimGrid };
// What jobs get. A resource id counts cores with kCores, and otherwise nodes.
enum class Allocate : uint8_t { kNodes, kCores, kShares };
enum class Generator : uint8_t { kNone, kLublin, kDeepLearning };
enum class Estimates : uint8_t { kGiven, kExact };
enum class Resample : uint8_t { kNone, kWeeks };
// The pattern of the traffic that the option `communication` adds.
enum class AddedTraffic : uint8_t { kAllToAll, kRing };

// Each option of a scenario is declared once, in one of the four lists below:
//
//   OPTION(type, name, default, form, section of --help, help)
//   PART(type, name, LIST)   a struct with the options of another list
//
// The member, the flag, the Python keyword and the sweep factor all follow from that line, and all
// have that name. So must a field of proto/batchloop/v1/scenario.proto, or the build fails.
// option_forms.h has the forms and the sections. Times are in seconds.
// clang-format off

// With 0 for `cores`, a node has one.
#define BATCHLOOP_MACHINE_OPTIONS(OPTION)                                                          \
  OPTION(uint32_t, cores, 0, Count(1, limits::kNodes), kMachine,                                   \
         "Give each node of a flat machine this many cores; by default one")                       \
  OPTION(uint32_t, gpus, 0, Count(1, limits::kGpusPerNode), kMachine,                              \
         "Give each node of a flat machine this many GPUs")                                        \
  OPTION(double, memory, 0, Size(), kMachine,                                                      \
         "Give each node of a flat machine this much memory, such as 256G; by default no limit")   \
  OPTION(Allocate, allocate, Allocate::kNodes, Choice("UNIT", "nodes|cores|shares"), kMachine,     \
         "Give jobs whole nodes, which is the default, single cores, or the shares of nodes that " \
         "they ask for")                                                                           \
  OPTION(std::string, watts, {}, Text("WATTS"), kEnergy,                                           \
         "Say what a node draws, as idle=100,busy=350 and perhaps off=, sleep=, gpu_idle= and "    \
         "gpu_busy=; after a semicolon, NAME:idle=... does so for a partition, feature, GPU type " \
         "or hosts")

// With 0 for `mtbf` no node fails at random, and with 0 for `checkpoint_every` no progress is saved.
#define BATCHLOOP_FAILURE_OPTIONS(OPTION)                                                          \
  OPTION(std::string, outages, {}, File(), kFailures,                                              \
         "Read the nodes' failures, drains and maintenance windows from this table")               \
  OPTION(double, mtbf, 0, Time(), kFailures,                                                       \
         "Let each node fail at random, with this mean time between its failures")                 \
  OPTION(double, mttr, 3600, Time(), kFailures,                                                    \
         "Repair a node that has failed at random in this mean time")                              \
  OPTION(uint32_t, max_requeues, 10, Count(0, UINT32_MAX), kFailures,                              \
         "Requeue a job that an outage hits up to this many times; the next time, the job fails")  \
  OPTION(double, checkpoint_every, 0, Time(), kFailures,                                           \
         "Let jobs save their progress this often, to go on from there when they are requeued")

// They apply in this order, which docs/workloads.md describes. With kNever for `resize_cost` or
// `resize_state`, each job keeps its own.
#define BATCHLOOP_WORKLOAD_OPTIONS(OPTION)                                                         \
  OPTION(std::string, columns, {}, Text("NAMES"), kWorkload,                                       \
         "Say what the columns of a table of jobs mean: in their order, or as "                    \
         "MEANING=NAME[:UNIT],...")                                                                \
  OPTION(bool, replay_cancelled, false, Switch(), kWorkload,                                       \
         "Keep the jobs that a log shows as cancelled in the queue, and cancel each at that time") \
  OPTION(bool, for_slurm, false, NoFlag(), kWorkload,                                              \
         "Keep the requests that only Slurm honours, such as a range of nodes or the parts of a "  \
         "heterogeneous job, and warn of none of them")                                            \
  OPTION(Generator, generate, Generator::kNone, Choice("MODEL", "|lublin|deep-learning"),          \
         kGenerator, "Generate a synthetic workload with this model")                              \
  OPTION(uint32_t, jobs, 1000, Count(1, UINT32_MAX), kGenerator,                                   \
         "Generate this many jobs for a synthetic workload")                                       \
  OPTION(double, from_seconds, 0, TimeOrDate(), kWorkload,                                         \
         "Keep the jobs submitted from this date on, or from this long after the first "           \
         "submission")                                                                             \
  OPTION(double, to_seconds, kNever, TimeOrDate(), kWorkload,                                      \
         "Keep the jobs submitted before this date, or less than this long after the first "       \
         "submission")                                                                             \
  OPTION(std::string, from_date, {}, NoFlag(), kWorkload,                                          \
         "In place of from_seconds, a date on the workload's calendar, as it was typed")           \
  OPTION(std::string, to_date, {}, NoFlag(), kWorkload,                                            \
         "In place of to_seconds, a date on the workload's calendar, as it was typed")             \
  OPTION(double, measure_from, 0, TimeOrDate(), kWorkload,                                         \
         "Run all jobs, but measure only from this date on, or from this long after the first "    \
         "submission")                                                                             \
  OPTION(double, measure_to, kNever, TimeOrDate(), kWorkload,                                      \
         "Run all jobs, but measure only up to this date, or up to this long after the first "     \
         "submission")                                                                             \
  OPTION(std::string, measure_from_date, {}, NoFlag(), kWorkload,                                  \
         "In place of measure_from, a date on the workload's calendar, as it was typed")           \
  OPTION(std::string, measure_to_date, {}, NoFlag(), kWorkload,                                    \
         "In place of measure_to, a date on the workload's calendar, as it was typed")             \
  OPTION(bool, warm, false, Switch(), kWorkload,                                                   \
         "Begin at --from with the jobs that the log shows running or waiting then, and with the " \
         "usage before")                                                                           \
  OPTION(double, load, 1, Factor(), kWorkload,                                                     \
         "Multiply the load by this factor: 2 halves the time between submissions")                \
  OPTION(Resample, resample, Resample::kNone, Choice("UNIT", "|weeks"), kWorkload,                 \
         "Move each user's jobs by a random number of whole weeks, so that each seed gives "       \
         "another workload of the same jobs")                                                      \
  OPTION(double, jitter, 0, Time(), kWorkload,                                                     \
         "Delay each submission by a random time up to this, and keep their order")                \
  OPTION(double, moldable, 0, Share(), kWorkload,                                                  \
         "Make this share of a log's jobs moldable, such as 25%: the scheduler chooses their "     \
         "size when they start")                                                                   \
  OPTION(double, malleable, 0, Share(), kWorkload,                                                 \
         "Make this share of a log's jobs malleable, such as 25%: the scheduler may resize them "  \
         "while they run")                                                                         \
  OPTION(double, evolving, 0, Share(), kWorkload,                                                  \
         "Make this share of a log's jobs evolving, such as 25%: they ask for another size while " \
         "they run")                                                                               \
  OPTION(std::string, speedup, {}, Text("MODELS"), kWorkload,                                      \
         "Let the jobs that are made flexible follow amdahl, which is the default, downey, table " \
         "or a mix, such as '70% amdahl:serial=0.01 + 30% downey'")                                \
  OPTION(std::vector<std::string>, speedup_table, {}, Files(), kWorkload,                          \
         "Take the speed-up of the jobs that are made flexible from this table of nodes and "      \
         "seconds; give it once for each file")                                                    \
  OPTION(double, speedup_noise, 0, Share(), kWorkload,                                             \
         "Show schedulers speed-up curves that are off by about this share for each doubling of "  \
         "the nodes, such as 10%")                                                                 \
  OPTION(double, resize_cost, kNever, Time(), kWorkload,                                           \
         "Let each resize of a job take this long, besides the move of its state; with 0, a "      \
         "resize is free")                                                                         \
  OPTION(double, resize_state, kNever, Size(), kWorkload,                                          \
         "Give each job this much state to move in a resize, for each node of its preferred "      \
         "size, such as 8G")                                                                       \
  OPTION(Estimates, estimates, Estimates::kGiven, Choice("KIND", "given|exact"), kWorkload,        \
         "Plan with the estimates that the workload gives, which is the default, or give each "    \
         "job without a walltime the exact time that it would take alone")                         \
  OPTION(double, communication, 0, Share(), kWorkload,                                             \
         "Let a log's jobs spend this share of their run time on network traffic, such as 20%")    \
  OPTION(AddedTraffic, traffic, AddedTraffic::kAllToAll, Choice("PATTERN", "all_to_all|ring"),     \
         kWorkload,                                                                                \
         "Send the traffic that --communication adds in this pattern; by default all_to_all")

// EPISODE marks the place of the window and the seed. They are in episode.h, since a reset can change
// them while all else stays.
#define BATCHLOOP_SCENARIO_OPTIONS(OPTION, PART, EPISODE)                                          \
  OPTION(std::string, config, {}, File(), kGeneral,                                                \
         "Take the workload, the platform and the settings from this ElastiSim configuration")     \
  OPTION(std::string, platform, {}, File(), kMachine,                                              \
         "Read the machine from this file: a SimGrid platform, a slurm.conf, or a generated "      \
         "machine in JSON")                                                                        \
  OPTION(std::string, slurm_accounts, {}, File(), kMachine,                                        \
         "Take the accounts, users and QOS of Slurm or slurm-model from this sacctmgr script or "  \
         "dump")                                                                                   \
  OPTION(uint32_t, nodes, 0, Count(1, limits::kNodes), kMachine,                                   \
         "Simulate a flat machine with this many nodes; by default as many as the workload "       \
         "states. With a SimGrid platform, use only its first N")                                  \
  OPTION(std::string, workload, {}, File(), kGeneral,                                              \
         "Read the jobs from this file: a job list, a Batsim workload, a site's log or a table")   \
  OPTION(std::vector<std::string>, snapshot, {}, Files(), kGeneral,                                \
         "Begin with the jobs, nodes, reservations or usage in this output of squeue, sinfo, "     \
         "sshare, sacct or scontrol; give it once for each file")                                  \
  OPTION(std::string, snapshot_at, {}, Text("DATE"), kGeneral,                                     \
         "Take the snapshot to be of this moment; by default its files tell")                      \
  OPTION(double, launch_delay, 0, Time(), kGeneral,                                                \
         "Let a job hold its resources for this long before it begins, which counts as waiting")   \
  OPTION(EngineKind, engine, EngineKind::kFast, Choice("NAME", "fast|simgrid"), kGeneral,          \
         "Time the jobs' work with this engine; by default fast, while simgrid is the reference")  \
  EPISODE                                                                                          \
  OPTION(bool, kill_at_request, false, Switch(), kWorkload,                                        \
         "Kill a log's jobs at their requested time, even if the log says that they ran longer")   \
  OPTION(bool, allow_oversubscription, false, Switch(), kGeneral,                                  \
         "Let the scheduler run several jobs on one node")                                         \
  OPTION(std::vector<std::string>, runtime_arguments, {}, Names(), kGeneral,                       \
         "Accept these variables in formulas although no job defines them, because the "           \
         "scheduler will set them")                                                                \
  OPTION(bool, round_arguments, false, Switch(), kWorkload,                                        \
         "Round the jobs' arguments to six decimals, as ElastiSim does")                           \
  PART(MachineOptions, machine, BATCHLOOP_MACHINE_OPTIONS)                                         \
  PART(FailureOptions, failures, BATCHLOOP_FAILURE_OPTIONS)                                        \
  PART(WorkloadOptions, shaping, BATCHLOOP_WORKLOAD_OPTIONS)                                       \
  OPTION(bool, start_at_zero, false, NoFlag(), kGeneral,                                           \
         "Start the clock at 0, and not at the first submission")                                  \
  OPTION(bool, scheduler_maps_storage, false, NoFlag(), kGeneral,                                  \
         "Accept a storage label that names no host, because the scheduler will map it to one")    \
  OPTION(bool, scheduler_limits_resources, false, NoFlag(), kGeneral,                              \
         "Accept requests for GPUs and memory where cores are allocated, because the scheduler "   \
         "will honour them")                                                                       \
  OPTION(LinkShares, throttle, {}, LinkShare(), kMachine,                                          \
         "Leave this share of their bandwidth to the links of a class (host, switch, global or "   \
         "file_system) or, without a class, to all links between nodes")                           \
  OPTION(double, sample_every, 0, Time(), kGeneral,                                                \
         "Write the use of links, file system and power to usage.csv at this interval")            \
  OPTION(std::string, carbon, {}, File(), kEnergy,                                                 \
         "Count the grams of CO2 with this time series of the grid's carbon intensity")            \
  OPTION(std::string, price, {}, File(), kEnergy,                                                  \
         "Count the cost of energy with this time series of prices")                               \
  OPTION(std::string, power_cap, {}, File(), kEnergy,                                              \
         "Give the scheduler this time series of the most that all nodes together may draw")       \
  OPTION(double, pue, 1, Factor(), kEnergy,                                                        \
         "Multiply the nodes' energy by this factor for cooling and losses, such as 1.3")          \
  OPTION(std::string, carbon_column, {}, Text("NAME[:UNIT]"), kEnergy,                             \
         "Take the carbon intensity from the column with this in its name, or in this unit")       \
  OPTION(std::string, price_column, {}, Text("NAME[:UNIT]"), kEnergy,                              \
         "Take the price from the column with this in its name, or in this unit, such as :EUR/MWh")\
  OPTION(std::string, grid_start, {}, Text("DATE"), kEnergy,                                       \
         "Place the first submission at this date of the time series; by default a log keeps its " \
         "own dates, and a workload without any begins with the series")                           \
  OPTION(std::string, grid_zone, {}, Text("ZONE"), kEnergy,                                        \
         "Read the dates of a time series that names no zone in this one, such as Europe/Berlin; " \
         "log=ZONE does so for the log")                                                           \
  OPTION(bool, grid_repeat, false, Switch(), kEnergy,                                              \
         "Repeat the time series before its start and after its end")

// clang-format on

// What a declaration says of an option, besides its type, its default and its form.
struct OptionInfo {
  std::string_view name;
  option::Section section;
  const char* help;
};

// NOLINTBEGIN(bugprone-macro-parentheses): the arguments are types and names.
#define BATCHLOOP_OPTION_MEMBER(Type, name, default_value, ...) Type name = default_value;
#define BATCHLOOP_PART_MEMBER(Type, name, ...) Type name;

struct MachineOptions {
  BATCHLOOP_MACHINE_OPTIONS(BATCHLOOP_OPTION_MEMBER)
  bool operator==(const MachineOptions&) const = default;
};

struct FailureOptions {
  BATCHLOOP_FAILURE_OPTIONS(BATCHLOOP_OPTION_MEMBER)
  bool operator==(const FailureOptions&) const = default;
};

struct WorkloadOptions {
  BATCHLOOP_WORKLOAD_OPTIONS(BATCHLOOP_OPTION_MEMBER)
  bool operator==(const WorkloadOptions&) const = default;
};

// What to simulate, as a user states it. Files are named as the input source knows them.
struct ScenarioSpec {
  BATCHLOOP_SCENARIO_OPTIONS(BATCHLOOP_OPTION_MEMBER, BATCHLOOP_PART_MEMBER, Episode episode;)
  bool operator==(const ScenarioSpec&) const = default;
};

#define BATCHLOOP_VISIT_OPTION(Type, name, default_value, form, section, help) \
  visit(OptionInfo{#name, option::section, help}, option::form, options.name);
#define BATCHLOOP_VISIT_PART(Type, name, LIST) \
  [&visit](auto& options) { LIST(BATCHLOOP_VISIT_OPTION) }(options.name);

// Calls `visit(info, form, member)` for each declared option of a ScenarioSpec, in the lists'
// order.
template <typename Spec, typename Visit>
void ForEachOption(Spec& options, const Visit& visit) {
  BATCHLOOP_SCENARIO_OPTIONS(BATCHLOOP_VISIT_OPTION, BATCHLOOP_VISIT_PART, /*no episode*/)
}
// NOLINTEND(bugprone-macro-parentheses)

#undef BATCHLOOP_OPTION_MEMBER
#undef BATCHLOOP_PART_MEMBER
#undef BATCHLOOP_VISIT_OPTION
#undef BATCHLOOP_VISIT_PART

}  // namespace batchloop
