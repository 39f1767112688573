#include "simcore/model/reservation.h"

namespace batchloop {

namespace {

// A list names either those who may, or those who may not.
bool ListAdmits(const std::vector<std::string>& list, const std::string& name) {
  if (list.empty()) return true;
  return list.front().starts_with('-') ? std::ranges::count(list, "-" + name) == 0
                                       : std::ranges::count(list, name) > 0;
}

}  // namespace

bool AdvanceReservation::Admits(const JobRequest& request) const {
  return !(users.empty() && accounts.empty()) && ListAdmits(users, request.user) &&
         ListAdmits(accounts, request.account);
}

}  // namespace batchloop
