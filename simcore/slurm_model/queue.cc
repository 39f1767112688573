#include "simcore/slurm_model/queue.h"

#include <algorithm>

namespace batchloop::slurm_model {

namespace {

constexpr uint64_t kMostPreemptionLevels = 100;

constexpr auto kIsAhead = [](const Queue::Entry& a, const Queue::Entry& b) {
  return a.rank != b.rank ? a.rank > b.rank : a.ticket < b.ticket;
};

double Scaled(double value, double highest, bool scales) {
  return scales && highest > 0 ? value / highest : value;
}

}  // namespace

Queue::Queue(Site& site, FairShare& fair_share, const UsageClock& clock)
    : site_(site),
      rules_(site.rules.priority),
      fair_share_(fair_share),
      clock_(clock),
      changes_with_time_(rules_.multifactor &&
                         (rules_.age_weight > 0 || rules_.fair_share_weight > 0 ||
                          (rules_.size_weight > 0 && site.rules.has_accounts))) {
  for (const Association& association : site.accounts.associations())
    highest_of_associations_ = std::max(highest_of_associations_, association.Priority());
  for (const PartitionRules& partition : site.layout.partitions)
    highest_of_partitions_ = std::max(highest_of_partitions_, partition.job_factor);
  for (const auto& [name, qos] : site.accounts.qos())
    highest_of_qos_ = std::max(highest_of_qos_, qos.priority);
  if (site.rules.preemption.by != PreemptRules::By::kQos) return;
  // A QOS comes before those that it may preempt, whatever the priorities.
  for (uint64_t round = 0; round < kMostPreemptionLevels; ++round) {
    const std::map<const Qos*, uint64_t> before = preemption_levels_;
    for (const auto& [name, qos] : site.accounts.qos()) {
      for (const std::string& lower : qos.preempts) {
        const auto level = before.find(site.accounts.QosOrNull(lower));
        uint64_t& own = preemption_levels_[&qos];
        own = std::max(own, 1 + (level != before.end() ? level->second : 0));
      }
    }
    if (preemption_levels_ == before) break;
  }
}

double Queue::SizeFactor(const Job& job, const Choice& choice, double cpus) const {
  const Amounts& machine = site_.layout.partitions.back().total;
  const double of_nodes =
      (job.counts_one_node ? 1 : choice.demand->least_amounts[kNodes]) / machine[kNodes];
  const double of_cpus = cpus / machine[kCpus];
  const double size =
      rules_.size_by_time ? std::max(of_nodes, of_cpus) / choice.minutes : (of_nodes + of_cpus) / 2;
  return std::clamp(rules_.favours_small ? 1 - size : size, 0.0, 1.0);
}

double Queue::FixedPriority(const Job& job, const Choice& choice) const {
  const Standing& standing = *choice.standing;
  double priority =
      rules_.size_weight * SizeFactor(job, choice, choice.demand->least_amounts[kCpus]);
  priority += rules_.partition_weight * Scaled(standing.partition->job_factor,
                                               highest_of_partitions_, rules_.scales_partitions);
  priority +=
      rules_.qos_weight * Scaled(standing.qos->priority, highest_of_qos_, rules_.scales_qos);
  priority +=
      rules_.association_weight * Scaled(standing.association->Priority(), highest_of_associations_,
                                         rules_.scales_associations);
  for (const auto& [measure, weight] : rules_.resource_weights) {
    priority += weight * Scaled(choice.demand->least_amounts[measure],
                                standing.partition->total[measure], rules_.scales_resources);
  }
  return priority - job.nice;
}

// What goes before any priority.
uint64_t Queue::ClassOf(const Job& job, const Choice& choice) const {
  const auto level = preemption_levels_.find(choice.standing->qos);
  return (level != preemption_levels_.end() ? level->second : 0) << 17 |
         (job.reservation != nullptr ? 1 : 0) << 16 |
         static_cast<uint64_t>(choice.standing->partition->tier);
}

void Queue::SetPriority(const Job& job, Choice& choice) const {
  double priority = choice.fixed_priority;
  const double age = clock_.last_calculation() - job.aging_since;
  if (age > 0) priority += rules_.age_weight * (age < rules_.max_age ? age / rules_.max_age : 1);
  if (site_.rules.has_accounts)
    priority += rules_.fair_share_weight * choice.standing->fair_share->factor;
  const auto whole = static_cast<uint32_t>(std::clamp<double>(priority, 1, UINT32_MAX));
  choice.priority = rules_.only_increases ? std::max(choice.priority, whole) : whole;
  choice.rank = (choice.rank & ~uint64_t{UINT32_MAX}) | choice.priority;
}

void Queue::Add(Job& job) {
  job.ticket = tickets_++;
  const Standing& standing = *job.choices.front().standing;
  if (rules_.accrues_always || Standings::AllowsOneMore(standing, kAgingJobs)) {
    Standings::Count(standing, kAgingJobs, 1);
  } else {
    job.aging_since = kNever;
    not_aging_.emplace(job.ticket, &job);
  }
  if (rules_.fair_share_weight > 0) fair_share_.Update();
  for (Choice& choice : job.choices) {
    choice.rank = ClassOf(job, choice) << 32;
    // Under priority/basic, each job is one below the job before it.
    if (rules_.multifactor) {
      choice.fixed_priority = FixedPriority(job, choice);
      if (const Demand& demand = *choice.demand; site_.rules.has_accounts) {
        choice.later_priority =
            rules_.size_weight * (SizeFactor(job, choice, demand.likely_cpus) -
                                  SizeFactor(job, choice, demand.least_amounts[kCpus]));
      }
      SetPriority(job, choice);
    } else {
      choice.priority = static_cast<uint32_t>(std::clamp<double>(
          UINT32_MAX - UINT16_MAX - static_cast<double>(Raw(job.index)) - job.nice, 1, UINT32_MAX));
      choice.rank |= choice.priority;
    }
    added_.push_back({choice.rank, job.ticket, &job, &choice});
    ++size_;
    if (choice.demand->waiting_jobs++ == 0) demands_.push_back(choice.demand.get());
  }
}

void Queue::Remove(Job& job) {
  if (not_aging_.erase(job.ticket) == 0) {
    Standings::Count(*job.choices.front().standing, kAgingJobs, -1);
    may_age_more_ = true;
  }
  for (Choice& choice : job.choices) {
    const auto same = std::ranges::equal_range(entries_, Entry{choice.rank, job.ticket}, kIsAhead);
    auto entry = std::ranges::find(same, &choice, &Entry::choice);
    if (entry == same.end()) entry = std::ranges::find(added_, &choice, &Entry::choice);
    entry->job = nullptr;
    entry->choice = nullptr;
    --size_;
    if (--choice.demand->waiting_jobs == 0) std::erase(demands_, choice.demand.get());
  }
}

void Queue::LetMoreJobsAge() {
  std::erase_if(not_aging_, [this](const auto& entry) {
    Job& job = *entry.second;
    const Standing& standing = *job.choices.front().standing;
    if (!Standings::AllowsOneMore(standing, kAgingJobs)) return false;
    Standings::Count(standing, kAgingJobs, 1);
    job.aging_since = clock_.now();
    return true;
  });
}

bool Queue::Refresh() {
  if (std::exchange(may_age_more_, false)) LetMoreJobsAge();
  const bool recalculates =
      changes_with_time_ &&
      std::exchange(calculated_at_, clock_.last_calculation()) != clock_.last_calculation();
  const auto has_left = [](const Entry& entry) { return entry.job == nullptr; };
  if (recalculates || entries_.size() > size_ + size_ / 4) std::erase_if(entries_, has_left);
  std::erase_if(added_, has_left);
  bool has_changed = !added_.empty();
  if (has_changed) {
    std::ranges::stable_sort(added_, kIsAhead);
    const auto old_size = std::ssize(entries_);
    const auto first =
        std::ranges::upper_bound(entries_, added_.front(), kIsAhead) - entries_.begin();
    entries_.insert(entries_.end(), added_.begin(), added_.end());
    std::inplace_merge(entries_.begin() + first, entries_.begin() + old_size, entries_.end(),
                       kIsAhead);
    added_.clear();
  }
  if (!recalculates) return has_changed;
  if (rules_.fair_share_weight > 0) fair_share_.Update();
  for (Entry& entry : entries_) {
    Choice& choice = *entry.choice;
    if (choice.search == Choice::Search::kFailed) {
      choice.search = Choice::Search::kUnknown;
    } else if (calculated_at_ > entry.job->request->submit_time) {
      choice.fixed_priority += std::exchange(choice.later_priority, 0);
    }
    SetPriority(*entry.job, choice);
    entry.rank = entry.choice->rank;
  }
  if (std::ranges::is_sorted(entries_, kIsAhead)) return has_changed;
  std::ranges::stable_sort(entries_, kIsAhead);
  return true;
}

}  // namespace batchloop::slurm_model
