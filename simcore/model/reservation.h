#pragma once

#include <string>

#include "simcore/model/job.h"
#include "simcore/model/share.h"

namespace batchloop {

// Resources that are kept for an owner from `start` up to, but without, `end`. decisions.proto has
// the rules.
struct AdvanceReservation {
  std::string name;
  double start = 0;
  double end = kNever;
  NodeList nodes;
  NodeShares shares;  // empty for whole nodes
  // The owner. With neither, no job may use the resources.
  std::string user;
  std::string account;

  bool IsOwnedBy(const JobRequest& request) const {
    return (!user.empty() && user == request.user) ||
           (!account.empty() && account == request.account);
  }
  bool operator==(const AdvanceReservation&) const = default;
};

}  // namespace batchloop
