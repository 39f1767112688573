#pragma once

#include <cstdint>
#include <map>
#include <span>
#include <string>
#include <tuple>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "simcore/slurm_model/fair_share.h"
#include "simcore/slurm_model/job.h"
#include "simcore/slurm_model/site.h"

namespace batchloop::slurm_model {

// Where the jobs of one association stand, with one QOS and in one partition: which limits apply to
// them, and where they count.
struct Standing {
  struct Limit {
    LimitKind kind;
    Measure measure;
    double value;
    Counter* counter;
  };

  const Association* association = nullptr;
  const Qos* qos = nullptr;
  const PartitionRules* partition = nullptr;
  const FairShare::Member* fair_share = nullptr;
  // Small numbers, for the tables of a pass.
  uint32_t user_number = 0;
  uint32_t association_number = 0;
  uint32_t user_partition_number = 0;
  uint32_t partition_number = 0;
  bool reserves = true;  // in the backfill plan
  std::vector<Counter*> counters;
  std::vector<Limit> limits;
};

// Applies the limits of associations and QOS, and keeps the counts that they need.
class Standings {
 public:
  enum class Verdict : uint8_t { kAllowed, kUntilJobsEnd, kUntilTimePasses };

  Standings(const Site& site, FairShare& fair_share, const UsageClock& clock)
      : site_(site), fair_share_(fair_share), clock_(clock) {}

  const Standing& Of(const Association& association, const Qos& qos,
                     const PartitionRules& partition);

  // The limit by which Slurm would refuse the submission or never start the job, or else nothing.
  std::string LimitThatRefuses(const Choice& choice) const;
  // Whether one more job may count as running, or as aging.
  static bool AllowsOneMore(const Standing& standing, Measure jobs);
  // For a job that would hold `amounts`. Nodes that its group has already are free, as far as
  // `seats` name them.
  Verdict Judge(const Choice& choice, const Amounts& amounts, std::span<const Seat> seats) const;

  // Under a limit on nodes, a job prefers those that count towards it already. These are the
  // others.
  std::optional<NodeBits> NodesToAvoid(const Standing& standing) const;

  static void Count(const Standing& standing, Measure jobs, double change);
  // A running job begins to count, for 1, or ceases to, for -1.
  void CountHeld(const Job& job, int sign) const;
  // Likewise, it begins or ceases to gather usage.
  void CountUse(const Job& job, int sign) const;

 private:
  void AddQos(const Qos& qos, std::set<LimitKey>& settled, Standing& standing);
  void AddAssociations(const std::set<LimitKey>& settled, Standing& standing);
  void AddLimit(LimitKey key, double value, Counter& counter, Standing& standing) const;

  const Site& site_;
  FairShare& fair_share_;
  const UsageClock& clock_;
  std::map<std::tuple<const Association*, const Qos*, const PartitionRules*>, Standing> standings_;
  // By QOS, and by user or account. With neither, it is that of all the QOS's jobs.
  std::map<std::tuple<const Qos*, std::string, std::string>, Counter> qos_counters_;
  absl::flat_hash_map<std::string, uint32_t> user_numbers_;
  absl::flat_hash_map<const Association*, uint32_t> association_numbers_;
  absl::flat_hash_map<std::pair<uint32_t, uint32_t>, uint32_t> user_partition_numbers_;
};

// The sum of the amounts by the partition's TRESBillingWeights, or else the CPUs.
double BillingOf(const Amounts& amounts, const PartitionRules& partition, const Rules& rules);

}  // namespace batchloop::slurm_model
