#pragma once

#include <algorithm>
#include <string>
#include <string_view>
#include <vector>

#include "simcore/model/job.h"
#include "simcore/model/share.h"

namespace batchloop {

// The attribute by which a job names its reservation.
inline constexpr const char* kReservationAttribute = "reservation";

// Resources that are kept for an owner from `start` up to, but without, `end`. decisions.proto has
// the rules.
struct AdvanceReservation {
  std::string name;
  double start = 0;
  double end = kNever;
  NodeList nodes;
  NodeShares shares;  // empty for whole nodes
  // The jobs of this user and of this account own it, and so do the jobs that name it.
  std::string user;
  std::string account;
  // Those who may name it, as a site's file lists them. A name after "-" is of one who may not.
  std::vector<std::string> users;
  std::vector<std::string> accounts;
  // Slurm's words, in capitals. With MAGNETIC, the jobs of those who are listed need not name it.
  std::vector<std::string> flags;

  bool HasFlag(std::string_view flag) const { return std::ranges::count(flags, flag) > 0; }
  bool IsNamedBy(const JobRequest& request) const {
    const std::string* named = FindOrNull(request.attributes, kReservationAttribute);
    return named != nullptr && *named == name;
  }
  // Whether the lists admit the job's user and its account.
  bool Admits(const JobRequest& request) const;
  bool IsOwnedBy(const JobRequest& request) const {
    return (!user.empty() && user == request.user) ||
           (!account.empty() && account == request.account) || IsNamedBy(request) ||
           (HasFlag("MAGNETIC") && Admits(request));
  }
  bool operator==(const AdvanceReservation&) const = default;
};

}  // namespace batchloop
