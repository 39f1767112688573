#pragma once

#include <vector>

#include "absl/container/node_hash_map.h"
#include "simcore/slurm_model/accounts.h"
#include "simcore/slurm_model/usage.h"

namespace batchloop::slurm_model {

// The tree of associations with their usage, and each user's fair-share factor, from 0 to 1.
class FairShare {
 public:
  struct Member {
    const Association* association = nullptr;
    Counter counter;
    double factor = 0;

    std::vector<Member*> children;  // An account that shares with its parent has none.
    double level = 0;               // its part of its siblings' shares, over that of their usage
  };

  FairShare(Accounts& accounts, const PriorityRules& rules, const UsageClock& clock);

  // It adds an association that has been made since.
  Member& Of(const Association& association);
  // Brings the factors up to the last calculation.
  void Update();

 private:
  double UsageOf(Member& member) const;
  void Rank(Member& account, bool tied);
  void ApplyClassicFormula(Member& account, double shares, double usage);

  const PriorityRules& rules_;
  const UsageClock& clock_;
  absl::node_hash_map<const Association*, Member> members_;
  Member* root_ = nullptr;
  double num_users_ = 0;
  double updated_at_ = -kNever;
  // While it ranks:
  double users_left_ = 0;
  double rank_ = 0;
};

}  // namespace batchloop::slurm_model
