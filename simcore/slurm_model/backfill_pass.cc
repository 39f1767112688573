#include <algorithm>

#include "simcore/slurm_model/node_space.h"
#include "simcore/slurm_model/passes.h"

namespace batchloop::slurm_model {

namespace {

// Slurm finds a place in the plan for every job in turn, but the plan matters only to a job that
// could start now. So this pass puts the others aside, and plans them only when such a job comes
// up, and only until they have taken its nodes. A fuller plan never lets more jobs start.
class BackfillPass {
 public:
  BackfillPass(Controller& controller, uint64_t number)
      : controller_(controller),
        rules_(controller.site().rules.passes),
        number_(number),
        now_(controller.now()),
        space_(rules_, now_, controller.nodes_in_service()) {}

  void Run() {
    double starts = 0;
    for (const Queue::Entry& entry : controller_.queue().entries()) {
      if (entry.job == nullptr) continue;
      if (!IsConsidered(*entry.job, *entry.choice)) {
        entry.choice->NoteSearch(false);
        continue;
      }
      // The first part of a heterogeneous job to come up decides for all. The others come later.
      const bool may_start =
          !entry.job->parts || tried_wholes_.insert(entry.job->parts.get()).second;
      const bool starts_now =
          may_start && PlanThoseAheadOf(entry) && Start(*entry.job, *entry.choice);
      if (is_over() || (starts_now && ++starts >= rules_.starts)) return;
      if (!starts_now) set_aside_.push_back(entry);
    }
  }

 private:
  bool is_over() const { return tested_ >= rules_.tests || space_.is_full(); }

  static double& CountOf(std::vector<double>& counts, uint32_t number) {
    if (number >= counts.size()) counts.resize(number + 1);
    return counts[number];
  }

  bool IsConsidered(const Job& job, const Choice& choice) {
    const Standing& standing = *choice.standing;
    double& of_user = CountOf(of_users_, standing.user_number);
    if (of_user >= rules_.jobs_per_user) return false;
    double& of_association = CountOf(of_associations_, standing.association_number);
    double& of_partition = CountOf(of_partitions_, standing.partition_number);
    double& of_both = CountOf(of_users_in_partitions_, standing.user_partition_number);
    if (of_association >= rules_.jobs_per_association ||
        of_partition >= rules_.jobs_per_partition ||
        of_both >= rules_.jobs_per_user_and_partition || controller_.IsHeldBack(job) ||
        !Standings::AllowsOneMore(standing, kRunningJobs))
      return false;
    for (double* count : {&of_user, &of_association, &of_partition, &of_both}) ++*count;
    return true;
  }

  Demand::Findings& FindingsOf(const Choice& choice) const {
    Demand::Findings& findings = choice.demand->findings;
    if (findings.pass != number_) findings = {number_};
    return findings;
  }

  // Whether the job has room now among the nodes that are promised to none. It leaves those in
  // `open_`.
  bool HasRoom(const Job& job, const Choice& choice) {
    const Demand& demand = *choice.demand;
    Demand::Findings& findings = FindingsOf(choice);
    Occupancy& occupancy = controller_.occupancy();
    const bool is_usual = !occupancy.IsSpecialToUser(job, choice);
    if (is_usual && choice.seconds >= findings.blocked_from_seconds) return false;
    const auto fits = [&] {
      return controller_.selector().AreEnough(demand,
                                              occupancy.OffersByPreemption(demand, open_, now_));
    };
    open_ = demand.nodes.Intersection(controller_.nodes_in_service());
    occupancy.KeepOpenToUser(job, choice, open_);
    space_.Narrow(now_, now_ + choice.seconds, open_);
    if (!fits()) {
      if (is_usual) findings.blocked_from_seconds = choice.seconds;
      return false;
    }
    if (!controller_.has_reservations()) return true;
    controller_.KeepUnreserved(job, choice, now_, open_);
    return fits();
  }

  // Returns whether the job still has room after that.
  bool PlanThoseAheadOf(const Queue::Entry& entry) {
    if (!HasRoom(*entry.job, *entry.choice)) return false;
    while (planned_ < set_aside_.size() && !is_over()) {
      const Queue::Entry& ahead = set_aside_[planned_++];
      if (Plan(*ahead.job, *ahead.choice) && !HasRoom(*entry.job, *entry.choice)) return false;
    }
    return !is_over();
  }

  bool Start(Job& job, const Choice& choice) {
    if (job.parts) return StartAllParts(*job.parts);
    if (controller_.TryToStart(job, choice, open_) != Controller::Outcome::kStarted) return false;
    ++tested_;
    if (choice.demand->whole_nodes &&
        controller_.site().rules.preemption.by == PreemptRules::By::kNothing) {
      NodeBits nodes(controller_.site().layout.size());
      for (const Seat& seat : job.seats) nodes.Set(seat.node);
      space_.Promise(now_, job.end, nodes);
    }
    return true;
  }

  bool StartAllParts(const std::vector<JobIndex>& indices) {
    std::vector<std::pair<Job*, NodeBits>> parts;
    for (const JobIndex index : indices) {
      Job* part = controller_.FindOrNull(index);
      if (part == nullptr || part->state > Job::State::kWaiting) continue;
      if (part->state == Job::State::kHeld || controller_.IsHeldBack(*part) ||
          !HasRoom(*part, part->choices.front()))
        return false;
      parts.emplace_back(part, open_);
    }
    return controller_.TryToStartTogether(parts);
  }

  // Returns whether the job has been promised nodes.
  bool Plan(const Job& job, const Choice& choice) {
    const Standing& standing = *choice.standing;
    double& promises = CountOf(promises_in_partitions_, standing.partition_number);
    if (!standing.reserves || !MayReserve(job, choice, rules_, now_) ||
        promises >= rules_.reservations_per_partition ||
        !controller_.IsWithinLimits(choice, choice.demand->least_amounts)) {
      ++tested_;
      return false;
    }
    Demand::Findings& findings = FindingsOf(choice);
    const bool is_usual =
        !controller_.has_reservations() && !controller_.occupancy().IsSpecialToUser(job, choice);
    bool was_tested = findings.unplanned_was_tested;
    const bool promised = !(is_usual && findings.unplanned_seconds == choice.seconds) &&
                          Promise(job, choice, was_tested);
    tested_ += was_tested ? 1 : 0;
    choice.NoteSearch(was_tested);
    promises += promised ? 1 : 0;
    if (!promised && is_usual) {
      findings.unplanned_seconds = choice.seconds;
      findings.unplanned_was_tested = was_tested;
    }
    return promised;
  }

  // It tries one time after the other, each with the nodes that are open for the job's length from
  // then on, until those have room before the next such time.
  bool Promise(const Job& job, const Choice& choice, bool& was_tested) {
    const Demand& demand = *choice.demand;
    Occupancy& occupancy = controller_.occupancy();
    NodeBits usable = demand.partition->nodes.Intersection(controller_.nodes_in_service());
    occupancy.KeepOpenToUser(job, choice, usable);
    was_tested = false;
    for (double later = now_; later != kNever;) {
      const double from = later;
      NodeBits nodes = usable;
      const double after_reservation = controller_.KeepUnreserved(job, choice, from, nodes) + 1;
      later = space_.NarrowAndLookAhead(from, from + choice.seconds, nodes);
      if (after_reservation < space_.end()) later = std::min(later, after_reservation);
      nodes.Keep(demand.searched_nodes);
      if (nodes.Count() < demand.min_nodes) continue;
      was_tested = true;
      const Occupancy::Opening opening =
          occupancy.FindOpening(demand, nodes, now_, controller_.selector());
      const double start = std::max(from, opening.time);
      if (start == kNever || start > later) continue;
      if (start > now_ + rules_.window) return false;
      NodeBits chosen(controller_.site().layout.size());
      for (const Offer& offer : opening.nodes) chosen.Set(offer.node);
      if (start > from && !space_.AreOpen(start, start + choice.seconds, chosen)) {
        later = start;
        continue;
      }
      space_.Promise(start, start + choice.seconds, chosen);
      return true;
    }
    return false;
  }

  Controller& controller_;
  const PassRules& rules_;
  uint64_t number_;
  double now_;
  NodeSpace space_;
  NodeBits open_;
  std::vector<Queue::Entry> set_aside_;
  size_t planned_ = 0;  // of those
  std::set<const void*> tried_wholes_;
  double tested_ = 0;
  // How many jobs it has considered, by the numbers in a Standing.
  std::vector<double> of_users_;
  std::vector<double> of_associations_;
  std::vector<double> of_partitions_;
  std::vector<double> of_users_in_partitions_;
  std::vector<double> promises_in_partitions_;
};

}  // namespace

void RunBackfillPass(Controller& controller, uint64_t number) {
  BackfillPass(controller, number).Run();
}

}  // namespace batchloop::slurm_model
