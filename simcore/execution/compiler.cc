#include "simcore/execution/compiler.h"

#include <utility>

#include "simcore/engine/round_plan.h"
#include "simcore/execution/exchange_plan.h"
#include "simcore/execution/relocation.h"
#include "simcore/execution/steady_loops.h"
#include "simcore/model/status.h"

namespace batchloop {

namespace {

using Kind = Action::Kind;

// The iterations of a collective task run in so many bundles at most.
constexpr uint64_t kMaxCollectivePasses = 32;

class Compiler {
 public:
  Compiler(const FormulaScope& scope, const CompileOptions& options, Engine& engine,
           Program& program)
      : scope_(scope),
        options_(options),
        engine_(engine),
        program_(program),
        placement_(*program.placement) {}

  absl::Status Run() {
    const Application& application = *scope_.job.application;
    if (options_.rewiring_seconds > 0) {
      Start({}, [this](uint32_t /*each*/) {
        return Action{Kind::kTimer, options_.rewiring_seconds};
      });
      Wait(kOwnScope);
    }
    if (options_.entry == Entry::kStart) EmitOnce(application.on_init);
    if (options_.entry == Entry::kResize) EmitOnce(application.on_reconfiguration);
    Meet();
    const bool expands = options_.entry == Entry::kResize && application.on_expansion &&
                         placement_.team(TeamId::kAdded).size() > 0;
    if (expands) {
      const uint32_t jump = Emit({.code = OpCode::kOnlyAdded});
      UseTeam(TeamId::kAdded);
      EmitOnce(application.on_expansion);
      UseTeam(TeamId::kAll);
      program_.ops[jump].index = program_.ops.size();
    }
    for (uint32_t phase = options_.position.phase; phase < application.phases.size(); ++phase) {
      EmitPhase(phase, expands && phase == options_.position.phase);
    }
    Wait(kAsyncScope);
    Emit({.code = OpCode::kEnd});
    return status_;
  }

 private:
  const Team& team() const { return placement_.team(team_); }

  const RankBehaviour& behaviour() const { return scope_.job.application->ranks; }
  bool noisy() const { return behaviour().noise.strength > 0; }

  void UseTeam(TeamId id) {
    team_ = id;
    scope_.num_nodes = team().size();
  }

  uint64_t Count(const Formula& formula) const {
    return static_cast<uint64_t>(scope_.Evaluate(formula));
  }

  uint32_t Emit(Op op) {
    op.team = team_;
    program_.ops.push_back(op);
    return program_.ops.size() - 1;
  }

  void Wait(uint32_t scope) { Emit({.code = OpCode::kWait, .scope = scope}); }

  void Meet() {
    if (team().cohorts.size() > 1) Emit({.code = OpCode::kMeet});
  }

  // `before` emits what precedes each iteration.
  template <typename Before, typename Body>
  void EmitLoop(Loop loop, Before before, Body body) {
    const auto index = static_cast<uint32_t>(program_.loops.size());
    program_.loops.emplace_back();
    loop.team = team_;
    loop.begin = Emit({.code = OpCode::kLoop, .index = index});
    if (loop.gate != Gate::kNone) Emit({.code = OpCode::kGate, .index = index});
    before();
    loop.body = Emit({.code = OpCode::kBody, .index = index});
    body();
    loop.end = Emit({.code = OpCode::kEndLoop, .index = index});
    MeasureLoop(program_, loop);
    program_.loops[index] = std::move(loop);
  }

  template <typename Body>
  void Repeat(uint64_t count, bool meet_before_each, Body body) {
    const auto before = [&] {
      if (meet_before_each) Meet();
    };
    if (count > 1) {
      EmitLoop({.count = count, .lockstep = meet_before_each}, before, body);
    } else if (count == 1) {
      before();
      body();
    }
  }

  void EmitOnce(const std::optional<Phase>& phase) {
    if (!phase) return;
    Repeat(Count(phase->iterations), false, [&] { EmitTasks(phase->tasks); });
    Wait(kAsyncScope);
  }

  void EmitPhase(uint32_t index, bool after_expansion) {
    const Phase& phase = scope_.job.application->phases[index];
    const JobType type = scope_.job.request.type;
    Loop loop{.first = index == options_.position.phase ? options_.position.iteration : 0,
              .count = options_.phase_counts[index],
              .is_phase = true,
              .phase = index,
              .first_step = FirstStepOf(options_.phase_counts, index)};
    if (loop.first >= loop.count) return;
    if (MakesRequests(type) && phase.evolving_request) {
      loop.gate = Gate::kEvolvingRequest;
    } else if (HasSchedulingPoints(type) && phase.scheduling_point) {
      loop.gate = Gate::kSchedulingPoint;
    }
    loop.lockstep = phase.barrier || loop.gate == Gate::kSchedulingPoint;
    loop.starts_skewed = after_expansion && !phase.barrier;
    const auto barrier = [&] {
      if (!phase.barrier) return;
      Wait(kAsyncScope);
      Meet();
    };
    const auto loop_index = static_cast<uint32_t>(program_.loops.size());
    EmitLoop(std::move(loop), barrier, [&] {
      if (noisy() || behaviour().recorded || !behaviour().delays.empty())
        Emit({.code = OpCode::kStep, .index = loop_index});
      if (!behaviour().delays.empty()) Wait(kOwnScope);
      EmitTasks(phase.tasks);
    });
  }

  void EmitTasks(const std::vector<Task>& tasks) {
    for (const Task& task : tasks) {
      const uint32_t begin = options_.logs_tasks ? Emit({.code = OpCode::kBeginTask}) : 0;
      std::visit(
          [&](const auto& body) { EmitTask(body, Count(task.iterations), task.synchronized); },
          task.body);
      if (options_.logs_tasks) Emit({.code = OpCode::kEndTask, .index = begin, .task = &task});
    }
  }

  void EmitTask(const SequenceTask& task, uint64_t count, bool synchronized) {
    program_.scopes = std::max(program_.scopes, ++async_scope_ + 1);
    Repeat(count, synchronized, [&] {
      EmitTasks(task.tasks);
      Wait(async_scope_);
    });
    --async_scope_;
  }

  void EmitTask(const DelayTask& task, uint64_t count, bool synchronized) {
    Repeat(count, synchronized, [&] {
      Draw();
      StartShares(task.seconds,
                  [&](uint32_t cohort, double seconds) {
                    return task.busy ? Prepare(CpuWork{program_.NodeOf(cohort), seconds})
                                     : Action{Kind::kTimer, seconds};
                  },
                  {.noisy = noisy()});
      Wait(kOwnScope);
    });
  }

  void EmitTask(const IoTask& task, uint64_t count, bool synchronized) {
    if (!task.async) {
      Repeat(count, synchronized, [&] {
        StartIo(task, {});
        Wait(kOwnScope);
      });
    } else if (count > 0) {
      // Starting takes no time, so all iterations start at once.
      if (synchronized) Meet();
      StartIo(task, {.scope = async_scope_, .copies = static_cast<uint32_t>(count)});
    }
  }

  void EmitTask(const ComputeTask& task, uint64_t count, bool synchronized) {
    const bool coupled = task.coupled && !task.on_gpus && task.flops && task.traffic;
    // Here the ranks meet before they start anything.
    const bool meets_first = coupled || (!task.flops && !task.memory_bytes && !task.on_gpus);
    Repeat(count, synchronized || meets_first, [&] {
      if ((task.flops && !coupled) || task.memory_bytes) Draw();
      if (task.flops && !coupled) StartFlops(*task.flops, task.on_gpus);
      if (task.memory_bytes)
        StartMemory(*task.memory_bytes, task.flops && !coupled ? &*task.flops : nullptr);
      if (task.traffic) {
        double bytes = scope_.Evaluate(task.traffic->bytes);
        if (task.on_gpus) bytes = StartGpuTransfer(task.traffic->pattern, bytes);
        if (!meets_first) Meet();
        EmitTraffic(*task.traffic, bytes, coupled ? &*task.flops : nullptr);
        Meet();
      }
      Wait(kOwnScope);
    });
  }

  void EmitTask(const TransferTask& task, uint64_t count, bool /*synchronized*/) {
    const Machine& machine = *options_.machine;
    const double ranks = task.destination.empty() ? placement_.ranks_per_node : 1;
    const TransferWork work{
        team_, machine.FindStorage(task.storage).value(),
        task.destination.empty() ? std::nullopt : machine.FindStorage(task.destination),
        ranks * scope_.Evaluate(task.read_bytes), ranks * scope_.Evaluate(task.write_bytes)};
    const bool has_work =
        work.read_bytes + work.write_bytes > 0 && work.destination != work.storage;
    Repeat(count, true, [&] {
      Start({.scope = kTrafficScope}, [&](uint32_t cohort) {
        return has_work && cohort == team().cohorts.front() ? Prepare(work) : Action{};
      });
      Wait(kTrafficScope);
      Meet();
    });
  }

  // A round that comes many times is one activity with all their bytes, after their latencies.
  void EmitTask(const CollectiveTask& task, uint64_t count, bool /*synchronized*/) {
    if (count == 0) return;
    if (team().size() == 1) return Meet();
    // One rank acts for its node, with the data that the others there cannot combine with its own.
    const bool gathers =
        task.operation == Operation::kAllgather || task.operation == Operation::kAllToAll;
    const double bytes = scope_.Evaluate(task.bytes) * (gathers ? placement_.ranks_per_node : 1);
    const absl::StatusOr<CollectivePlan> plan = PlanCollective(
        *options_.machine, program_.nodes, team_,
        {task.operation, task.algorithm, team().size(), bytes}, [this](bool streaming) {
          const std::optional<uint32_t> height = options_.take_tree(streaming);
          program_.has_tree[streaming ? 1 : 0] |= height.has_value();
          return height;
        });
    status_.Update(plan.status());
    if (!plan.ok()) return;
    const uint64_t passes = std::min(count, kMaxCollectivePasses);
    const double calls = static_cast<double>(count) / static_cast<double>(passes);
    Repeat(passes, true, [&] {
      double seconds = calls * plan->overhead;
      NetworkUse use;
      for (const PlannedRound& planned : plan->rounds) {
        const double times = calls * planned.round.repeats;
        seconds += planned.seconds ? times * *planned.seconds : (times - 1) * planned.latency;
        if (planned.seconds) {
          use.global_bytes += times * planned.global_bytes;
          continue;
        }
        if (seconds > 0) EmitForTeam({Kind::kTimer, std::exchange(seconds, 0)});
        EmitForTeam(Prepare(RoundWork{team_, &planned.round, times, plan->offloaded}));
      }
      if (task.algorithm == Algorithm::kOffload)
        (plan->offloaded ? use.offloaded : use.fallbacks) = calls;
      EmitForTeam({Kind::kTimer, seconds}, use);
      Meet();
    });
  }

  void EmitTask(const ExchangeTask& task, uint64_t count, bool synchronized) {
    const std::span<const uint32_t> all = task.distances;
    const size_t together = task.waits_for_each ? 1 : all.size();
    Repeat(count, synchronized, [&] {
      for (size_t first = 0; first < all.size(); first += together)
        EmitMessages(task, all.subspan(first, together));
    });
  }

  // A rank pays for its messages from its own post on, while it waits. If the cost began only once
  // both sides had posted, ranks would never drift apart.
  void EmitMessages(const ExchangeTask& task, std::span<const uint32_t> distances) {
    const double bytes = scope_.Evaluate(task.bytes);
    absl::StatusOr<ExchangePlan> plan =
        PlanExchange(*options_.machine, program_, team_, task, distances, bytes,
                     [this](const MessageWork& work) { return Prepare(work); });
    status_.Update(plan.status());
    if (!plan.ok()) return;
    Start({.scope = kMessageScope}, [&](uint32_t cohort) { return plan->sends[cohort]; });
    Start({.scope = kMessageScope}, [&](uint32_t cohort) { return plan->copies[cohort]; });
    const bool rendezvous = task.protocol == ExchangeTask::Protocol::kAuto
                                ? bytes > ExchangeTask::kLargestEagerBytes
                                : task.protocol == ExchangeTask::Protocol::kRendezvous;
    const auto neighbours = static_cast<uint32_t>(program_.neighbours.size());
    program_.neighbours.push_back(std::move(plan->neighbours));
    // In a rendezvous, a rank sends its data only once all its neighbours have said that they are
    // ready.
    for (int turn = 0; turn < (rendezvous ? 2 : 1); ++turn) {
      Emit({.code = OpCode::kPost, .index = neighbours});
      Emit({.code = OpCode::kAwait, .index = neighbours});
    }
    WaitAndCount(kMessageScope, plan->use);
  }

  void Draw() {
    if (noisy()) Emit({.code = OpCode::kDraw});
  }

  Action Prepare(const Work& work, uint32_t scope = kOwnScope) {
    absl::StatusOr<WorkHandle> handle = engine_.Prepare(program_.nodes, work);
    if (!handle.ok()) {
      status_.Update(handle.status());
      return {};
    }
    const std::optional<double> seconds = (*handle)->fixed_seconds();
    // Power is metered from the engine's load, which a timer is no part of.
    if (!seconds || scope >= kAsyncScope || options_.machine->has_power()) {
      program_.engine_work.push_back(Keep(*handle, work));
      return {Kind::kEngine, 0, *std::move(handle)};
    }
    return {Kind::kTimer, *seconds, *std::move(handle)};
  }

  // Emits a kStart whose action for each cohort of the team is `make(cohort)`.
  template <typename Make>
  void Start(Op op, Make make) {
    op.code = OpCode::kStart;
    op.index = program_.actions.size();
    program_.actions.resize(op.index + program_.cohorts());
    for (const uint32_t cohort : team().cohorts) program_.actions[op.index + cohort] = make(cohort);
    Emit(op);
  }

  double Share(const Amount& amount, double total, uint32_t cohort) const {
    const Rank rank = placement_.cohorts[cohort].rank(team_);
    return amount.spread == Spread::kVector
               ? amount.per_rank[Raw(rank)]
               : ShareOf(amount.spread, total, rank, placement_.RanksOf(team_));
  }

  // As Start, with `make(cohort, share)` for the cohorts that have a share of `amount`.
  template <typename Make>
  void StartShares(const Amount& amount, Make make, Op op = {}) {
    const double total = scope_.Evaluate(amount.total);
    Start(op, [&](uint32_t cohort) {
      const double share = Share(amount, total, cohort);
      return share > 0 ? make(cohort, share) : Action{};
    });
  }

  const HostKind& KindOf(uint32_t cohort) const { return *placement_.cohorts[cohort].kind; }

  void StartFlops(const Amount& amount, bool on_gpus) {
    StartShares(amount,
                [&](uint32_t cohort, double flops) {
                  if (!on_gpus)
                    return Prepare(
                        CpuWork{program_.NodeOf(cohort), flops / KindOf(cohort).flops_per_second});
                  return Action{Kind::kGpus, flops / program_.gpus_per_node /
                                                 KindOf(cohort).gpu_flops_per_second};
                },
                {.noisy = noisy()});
  }

  void StartMemory(const Amount& amount, const Amount* flops) {
    const double all_flops = flops != nullptr ? scope_.Evaluate(flops->total) : 0;
    StartShares(amount,
                [&](uint32_t cohort, double bytes) {
                  const double seconds = flops != nullptr ? Share(*flops, all_flops, cohort) /
                                                                KindOf(cohort).flops_per_second
                                                          : 0;
                  return Action{.kind = Kind::kMemory, .seconds = seconds, .bytes = bytes};
                },
                {.noisy = noisy()});
  }

  // Returns the bytes that leave the nodes.
  double StartGpuTransfer(TrafficPattern pattern, double bytes) {
    const GpuTraffic split = SplitGpuTraffic(pattern, bytes, team().size(), program_.gpus_per_node);
    if (split.busiest_gpu_pair > 0) {
      Start({}, [&](uint32_t cohort) {
        if (cohort % placement_.ranks_per_node != 0) return Action{};
        return Action{Kind::kGpuLinks,
                      split.busiest_gpu_pair / KindOf(cohort).gpu_link_bytes_per_second};
      });
    }
    return split.between_nodes;
  }

  void EmitTraffic(const Traffic& traffic, double bytes, const Amount* coupled_flops) {
    std::vector<double> flops;
    if (coupled_flops != nullptr) {
      const double total = scope_.Evaluate(coupled_flops->total);
      for (const uint32_t cohort : team().cohorts) {
        // A node takes as long as its busiest rank.
        if (cohort % placement_.ranks_per_node == 0) flops.push_back(0);
        flops.back() = std::max(flops.back(), Share(*coupled_flops, total, cohort));
      }
    }
    TrafficWork work{team_, PairBytesOf(traffic.pattern, bytes, team().size()), {}, flops};
    if (team().size() > 1 || traffic.to_self) work.matrix = traffic.matrix;
    const auto positive = [](double amount) { return amount > 0; };
    const bool has_work = (team().size() > 1 && bytes > 0) ||
                          std::any_of(work.matrix.begin(), work.matrix.end(), positive) ||
                          std::any_of(flops.begin(), flops.end(), positive);
    EmitForTeam(has_work ? Prepare(work) : Action{});
  }

  // One cohort starts it for all, and waits for it.
  void EmitForTeam(const Action& action, NetworkUse use = {}) {
    Start({.scope = kTrafficScope},
          [&](uint32_t cohort) { return cohort == team().cohorts.front() ? action : Action{}; });
    use.seconds = action.seconds;
    use.ideal_seconds = action.work ? action.work->figures().ideal_seconds : action.seconds;
    if (action.work) use.global_bytes += action.work->figures().global_bytes;
    WaitAndCount(kTrafficScope, use);
  }

  void WaitAndCount(uint32_t scope, const NetworkUse& use) {
    const bool counts = use != NetworkUse{};
    Emit({.code = OpCode::kWait,
          .scope = scope,
          .use = counts ? static_cast<uint32_t>(program_.uses.size()) : kNoUse});
    if (counts) program_.uses.push_back(use);
  }

  void StartIo(const IoTask& task, Op op) {
    const auto stripes = [&](uint32_t cohort) {
      return task.storage == Storage::kBurstBuffer &&
             KindOf(cohort).burst_buffer.value().wide_striping;
    };
    const double nodes = team().size();
    StartShares(
        task.bytes,
        [&](uint32_t cohort, double bytes) {
          const uint32_t node = program_.NodeOf(cohort);
          if (task.storage == Storage::kFileSystem) {
            return Prepare(FileWork{node, task.direction, bytes}, op.scope);
          }
          if (!stripes(cohort)) return Prepare(DiskWork{node, task.direction, bytes}, op.scope);
          return Prepare(StripeWork{team_, node, task.direction, bytes / nodes}, op.scope);
        },
        op);
    if (std::none_of(team().cohorts.begin(), team().cohorts.end(), stripes)) return;
    for (const uint32_t disks : program_.nodes->team(team_).cohorts) {
      StartShares(
          task.bytes,
          [&](uint32_t cohort, double bytes) {
            if (!stripes(cohort)) return Action{};
            return Prepare(
                DiskWork{disks, task.direction, bytes / nodes, placement_.cohorts[cohort].size},
                op.scope);
          },
          op);
    }
  }

  FormulaScope scope_;
  const CompileOptions& options_;
  Engine& engine_;
  Program& program_;
  const Placement& placement_;
  TeamId team_ = TeamId::kAll;
  uint32_t async_scope_ = kAsyncScope;
  absl::Status status_;
};

}  // namespace

absl::StatusOr<std::shared_ptr<const Program>> Compile(const FormulaScope& scope,
                                                       std::shared_ptr<const Placement> placement,
                                                       const CompileOptions& options,
                                                       Engine& engine) {
  auto program = std::make_shared<Program>();
  const uint32_t each = placement->ranks_per_node;
  program->placement =
      each > 1 ? std::make_shared<const Placement>(SplitIntoRanks(*placement)) : placement;
  program->nodes = std::move(placement);
  program->recorded = scope.job.application->ranks.recorded;
  program->gpus_per_node = scope.gpus_per_node;
  program->cores_per_node = scope.cores_per_node();
  program->on_shares = scope.cores_of_share > 0;
  if (options.shares_nodes || each > 1) {
    program->gpu_queue =
        !options.shares_nodes && program->nodes->own_cores ? GpuQueue::kOwn : GpuQueue::kShared;
  }
  program->meters_gpus = scope.job.application->traits.gpus && GpusChangePower(*options.machine);
  program->ops.reserve(16);
  RETURN_IF_ERROR(Compiler(scope, options, engine, *program).Run());
  return program;
}

}  // namespace batchloop
