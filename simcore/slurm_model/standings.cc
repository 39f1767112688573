#include "simcore/slurm_model/standings.h"

#include <algorithm>

namespace batchloop::slurm_model {

namespace {

bool CountsHeld(LimitKind kind) {
  return kind == LimitKind::kGroup || kind == LimitKind::kPerUser || kind == LimitKind::kPerAccount;
}

bool CountsMinutesToRun(LimitKind kind) {
  return kind == LimitKind::kGroupRunMinutes || kind == LimitKind::kRunMinutesPerUser ||
         kind == LimitKind::kRunMinutesPerAccount;
}

bool IsOfWholeGroup(LimitKind kind) { return kind <= LimitKind::kGroupRunMinutes; }

// Whether a job that holds `amounts` breaks the limit all by itself.
bool BreaksAlone(const Standing::Limit& limit, const Choice& choice, const Amounts& amounts) {
  const double amount = amounts[limit.measure];
  if (limit.measure > kRunningJobs) return false;
  if (CountsHeld(limit.kind) || limit.kind == LimitKind::kPerJob) return amount > limit.value;
  if (limit.kind == LimitKind::kPerNode) return amount / amounts[kNodes] > limit.value;
  if (limit.kind == LimitKind::kLeastPerJob) return amount < limit.value;
  if (limit.kind == LimitKind::kGroupMinutes) return amount > 0 && limit.value == 0;
  // Slurm would give a job without a time limit the longest that is allowed.
  return choice.minutes != kNever && amount * choice.minutes > limit.value;
}

template <typename Key>
uint32_t NumberOf(const Key& key, absl::flat_hash_map<Key, uint32_t>& numbers) {
  return numbers.try_emplace(key, numbers.size()).first->second;
}

}  // namespace

const Standing& Standings::Of(const Association& association, const Qos& qos,
                              const PartitionRules& partition) {
  const auto [entry, is_new] = standings_.try_emplace({&association, &qos, &partition});
  Standing& standing = entry->second;
  if (!is_new) return standing;
  standing = {&association, &qos, &partition, &fair_share_.Of(association)};
  standing.user_number = NumberOf(association.user, user_numbers_);
  standing.association_number = NumberOf(&association, association_numbers_);
  standing.partition_number = static_cast<uint32_t>(&partition - site_.layout.partitions.data());
  standing.user_partition_number =
      NumberOf({standing.user_number, standing.partition_number}, user_partition_numbers_);
  standing.reserves = !qos.flags.contains("noreserve");

  // Of each limit only one holds: the partition's QOS goes before the job's, and that before the
  // association.
  const Qos* first = site_.accounts.QosOrNull(partition.qos);
  const Qos* second = &qos;
  if (first == nullptr || qos.flags.contains("overpartqos")) std::swap(first, second);
  std::set<LimitKey> settled;
  AddQos(*first, settled, standing);
  if (second != nullptr && second != first) AddQos(*second, settled, standing);
  AddAssociations(settled, standing);
  return standing;
}

void Standings::AddLimit(LimitKey key, double value, Counter& counter, Standing& standing) const {
  if (site_.rules.enforces_limits)
    standing.limits.push_back({key.first, key.second, value, &counter});
}

void Standings::AddQos(const Qos& qos, std::set<LimitKey>& settled, Standing& standing) {
  if (qos.limits.empty()) return;
  const auto count_in = [&](const std::string& user, const std::string& account,
                            LimitKind kind) -> Counter& {
    const auto [entry, is_new] = qos_counters_.try_emplace({&qos, user, account});
    Counter& counter = entry->second;
    if (is_new) counter.settled_at = clock_.now();
    counter.decays = !qos.flags.contains("nodecay");
    counter.counts_nodes = qos.limits.contains({kind, kNodes});
    standing.counters.push_back(&counter);
    return counter;
  };
  Counter& all = count_in("", "", LimitKind::kGroup);
  Counter& of_user = count_in(standing.association->user, "", LimitKind::kPerUser);
  Counter& of_account = count_in("", standing.association->account, LimitKind::kPerAccount);
  for (const auto& [key, value] : qos.limits) {
    if (!settled.insert(key).second) continue;
    const LimitKind kind = key.first;
    const bool per_user = kind == LimitKind::kPerUser || kind == LimitKind::kRunMinutesPerUser;
    AddLimit(key, value, IsOfWholeGroup(kind) ? all : per_user ? of_user : of_account, standing);
  }
}

// A group's limit holds at each level. Any other is inherited, so the nearest holds.
void Standings::AddAssociations(const std::set<LimitKey>& settled, Standing& standing) {
  Counter& own = fair_share_.Of(*standing.association).counter;
  std::set<LimitKey> inherited;
  for (const Association* level = standing.association; level != nullptr; level = level->parent) {
    Counter& counter = fair_share_.Of(*level).counter;
    standing.counters.push_back(&counter);
    counter.counts_nodes = level->limits.contains({LimitKind::kGroup, kNodes});
    for (const auto& [key, value] : level->limits) {
      const bool of_group = IsOfWholeGroup(key.first);
      if (settled.contains(key) ||
          (key.first == LimitKind::kPerUser &&
           settled.contains({LimitKind::kPerAccount, key.second})) ||
          (!of_group && !inherited.insert(key).second))
        continue;
      AddLimit(key, value, of_group ? counter : own, standing);
    }
  }
}

std::string Standings::LimitThatRefuses(const Choice& choice) const {
  for (const Standing::Limit& limit : choice.standing->limits) {
    if (limit.measure == kSubmittedJobs ? limit.counter->present[kSubmittedJobs] >= limit.value
                                        : BreaksAlone(limit, choice, choice.demand->least_amounts))
      return NameOf({limit.kind, limit.measure}, site_.rules.gpu_types);
  }
  return "";
}

bool Standings::AllowsOneMore(const Standing& standing, Measure jobs) {
  return std::ranges::none_of(standing.limits, [jobs](const Standing::Limit& limit) {
    return limit.measure == jobs && CountsHeld(limit.kind) &&
           limit.counter->present[jobs] >= limit.value;
  });
}

Standings::Verdict Standings::Judge(const Choice& choice, const Amounts& amounts,
                                    std::span<const Seat> seats) const {
  for (const Standing::Limit& limit : choice.standing->limits) {
    double amount = amounts[limit.measure];
    Counter& counter = *limit.counter;
    if (limit.measure > kRunningJobs || amount == 0) continue;
    // Slurm counts a job's GPUs by their type, but holds it to such a limit only if it names that.
    if (limit.measure >= kFirstGpuType && limit.measure < kRunningJobs &&
        limit.measure != choice.demand->gpu_type)
      continue;
    double present = counter.present[limit.measure];
    const double minutes_to_run =
        std::max(0.0, counter.held_until[limit.measure] - present * clock_.now()) / 60 +
        (choice.minutes != kNever ? amount * choice.minutes : 0);
    if (CountsHeld(limit.kind)) {
      if (limit.measure == kNodes && counter.counts_nodes) {
        present = static_cast<double>(counter.jobs_on_node.size());
        for (const Seat& seat : seats) amount -= counter.jobs_on_node.contains(seat.node) ? 1 : 0;
      }
      if (present + amount > limit.value) return Verdict::kUntilJobsEnd;
    } else if (CountsMinutesToRun(limit.kind)) {
      if (minutes_to_run > limit.value)
        return present > 0 ? Verdict::kUntilTimePasses : Verdict::kUntilJobsEnd;
    } else if (limit.kind == LimitKind::kGroupMinutes) {
      clock_.Settle(counter);
      const double used = (counter.used[limit.measure] + counter.recent[limit.measure]) / 60;
      const double promised = site_.rules.safe_limits ? minutes_to_run : 0;
      if (used < limit.value && used + promised <= limit.value) continue;
      const bool may_pass = clock_.forgets() && counter.decays && promised < limit.value;
      return may_pass ? Verdict::kUntilTimePasses : Verdict::kUntilJobsEnd;
    } else if (BreaksAlone(limit, choice, amounts)) {
      return Verdict::kUntilJobsEnd;
    }
  }
  return Verdict::kAllowed;
}

// Slurm compares a node only with those of its own line in slurm.conf.
std::optional<NodeBits> Standings::NodesToAvoid(const Standing& standing) const {
  std::set<uint32_t> used;
  std::set<uint32_t> lines;
  for (const Standing::Limit& limit : standing.limits) {
    if (limit.measure != kNodes || !CountsHeld(limit.kind)) continue;
    for (const auto& [node, jobs] : limit.counter->jobs_on_node) {
      used.insert(node);
      lines.insert(site_.layout.nodes[node].line);
    }
  }
  if (used.empty()) return std::nullopt;
  NodeBits avoided(site_.layout.size());
  for (uint32_t node = 0; node < site_.layout.size(); ++node)
    avoided.Set(node, lines.contains(site_.layout.nodes[node].line) && !used.contains(node));
  return avoided;
}

void Standings::Count(const Standing& standing, Measure jobs, double change) {
  for (Counter* counter : standing.counters) counter->present[jobs] += change;
}

void Standings::CountHeld(const Job& job, int sign) const {
  for (Counter* counter : job.chosen->standing->counters) {
    const bool is_last = sign < 0 && counter->present[kRunningJobs] == 1;
    for (size_t measure = 0; measure <= kRunningJobs; ++measure) {
      // The last job leaves no rounding error behind.
      counter->present[measure] =
          is_last ? 0 : counter->present[measure] + sign * job.held[measure];
      counter->held_until[measure] =
          is_last ? 0 : counter->held_until[measure] + sign * job.held[measure] * job.end;
    }
    if (!counter->counts_nodes) continue;
    for (const Seat& seat : job.seats) {
      uint32_t& jobs = counter->jobs_on_node[seat.node];
      jobs += sign;
      if (jobs == 0) counter->jobs_on_node.erase(seat.node);
    }
  }
}

void Standings::CountUse(const Job& job, int sign) const {
  const Standing& standing = *job.chosen->standing;
  for (Counter* counter : standing.counters) {
    clock_.Settle(*counter);
    for (size_t measure = 0; measure <= kRunningJobs; ++measure) {
      double& rate = counter->rate[measure];
      rate = std::max(0.0, rate + sign * job.held[measure] * standing.qos->usage_factor);
    }
  }
}

double BillingOf(const Amounts& amounts, const PartitionRules& partition, const Rules& rules) {
  if (partition.billing_weights.empty()) return amounts[kCpus];
  double billing = 0;
  for (const auto& [measure, weight] : partition.billing_weights) {
    const double part = measure == kBilling ? 0 : weight * amounts[measure];
    billing = rules.priority.bills_largest ? std::max(billing, part) : billing + part;
  }
  return billing;
}

}  // namespace batchloop::slurm_model
