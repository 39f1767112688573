#include "simcore/slurm_model/fair_share.h"

#include <algorithm>
#include <cmath>
#include <tuple>

namespace batchloop::slurm_model {

namespace {

double SharesOfChildren(const FairShare::Member& account) {
  double shares = 0;
  for (const FairShare::Member* child : account.children) {
    if (!child->association->shares_with_parent) shares += child->association->shares;
  }
  return shares;
}

// Of equally served members, users come before accounts, and then the names decide.
bool IsLessServed(const FairShare::Member* a, const FairShare::Member* b) {
  if (a->level != b->level) return a->level > b->level;
  const auto names = [](const Association& it) {
    return std::tuple<bool, const std::string&, const std::string&, const std::string&>(
        it.user.empty(), it.user, it.account, it.partition);
  };
  return names(*a->association) < names(*b->association);
}

}  // namespace

FairShare::FairShare(Accounts& accounts, const PriorityRules& rules, const UsageClock& clock)
    : rules_(rules), clock_(clock), root_(&Of(accounts.root())) {
  for (const Association& association : accounts.associations()) Of(association);
}

FairShare::Member& FairShare::Of(const Association& association) {
  const auto [entry, is_new] = members_.try_emplace(&association);
  Member& member = entry->second;
  if (!is_new) return member;
  member.association = &association;
  member.counter.settled_at = clock_.now();
  updated_at_ = -kNever;
  if (!association.user.empty()) ++num_users_;
  const Association* above = association.parent;
  if (above == nullptr || (association.user.empty() && association.shares_with_parent))
    return member;
  while (above->shares_with_parent && above->parent != nullptr) above = above->parent;
  Of(*above).children.push_back(&member);
  return member;
}

double FairShare::UsageOf(Member& member) const {
  clock_.Settle(member.counter);
  return member.counter.used[kBilling];
}

void FairShare::Update() {
  if (std::exchange(updated_at_, clock_.last_calculation()) == clock_.last_calculation()) return;
  if (!rules_.fair_tree) return ApplyClassicFormula(*root_, 1, 0);
  users_left_ = rank_ = num_users_;
  Rank(*root_, false);
}

// The fair tree: all users of a less served account rank above all those of its siblings. If the
// account is `tied` with the one before it, its first user shares the rank of that one's last.
void FairShare::Rank(Member& account, bool tied) {
  const double shares = SharesOfChildren(account);
  const double usage = UsageOf(account);
  for (Member* child : account.children) {
    const Association& it = *child->association;
    const double used = usage > 0 ? UsageOf(*child) / usage : 0;
    if (it.shares_with_parent) {
      child->level = kNever;
    } else {
      child->level = it.shares == 0 ? 0 : used > 0 ? it.shares / shares / used : kNever;
    }
  }
  if (!std::ranges::is_sorted(account.children, IsLessServed))
    std::ranges::sort(account.children, IsLessServed);
  const Member* before = nullptr;
  for (Member* child : account.children) {
    if (before != nullptr) tied = before->level == child->level;
    before = child;
    if (child->association->user.empty()) {
      Rank(*child, tied);
      continue;
    }
    if (!tied) rank_ = users_left_;
    child->factor = rank_ / num_users_;
    --users_left_;
  }
}

// `shares` and `usage` are the account's parts of the whole. A member answers for its own usage,
// and for its share of its siblings'.
void FairShare::ApplyClassicFormula(Member& account, double shares, double usage) {
  const double of_children = SharesOfChildren(account);
  const double total = UsageOf(*root_);
  for (Member* child : account.children) {
    const Association& it = *child->association;
    const double part = it.shares_with_parent ? 1 : of_children > 0 ? it.shares / of_children : 0;
    const double own = total > 0 ? UsageOf(*child) / total : 0;
    const double effective = &account == root_ ? own : own + (usage - own) * part;
    child->factor =
        shares * part > 0 ? std::exp2(-effective / (shares * part) / rules_.dampening) : 0;
    ApplyClassicFormula(*child, shares * part, effective);
  }
}

}  // namespace batchloop::slurm_model
