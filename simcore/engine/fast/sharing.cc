#include "simcore/engine/fast/sharing.h"

#include <algorithm>

namespace batchloop {

namespace {

// What rounding leaves of a capacity that is used up, or of a bound that is reached, as a part.
constexpr double kNothingLeft = 1e-12;

}  // namespace

void Sharing::Solve(std::span<RateClaim> claims, std::span<const double> capacities) {
  if (offers_.size() < capacities.size()) offers_.resize(capacities.size());
  resources_.clear();
  unfinished_.clear();
  for (RateClaim& claim : claims) {
    claim.rate = 0;
    unfinished_.push_back(&claim);
    for (const Use& use : claim.uses) {
      Offer& offer = offers_[use.resource];
      if (offer.users == 0) {
        offer.remaining = capacities[use.resource];
        resources_.push_back(use.resource);
      }
      offer.users += use.count;
    }
  }

  const auto used_up = [&](const Use& use) {
    return offers_[use.resource].remaining <= kNothingLeft * capacities[use.resource];
  };
  // Every claim leaves in the end, which brings each count of users back to 0.
  while (!unfinished_.empty()) {
    std::erase_if(resources_, [this](uint32_t resource) { return offers_[resource].users == 0; });
    for (const uint32_t resource : resources_) {
      Offer& offer = offers_[resource];
      offer.part = offer.remaining / offer.users;
    }
    for (RateClaim* claim : unfinished_) {
      const double room = claim->bound - claim->rate;
      double raise = room;
      for (const Use& use : claim->uses) {
        raise = std::min(raise, offers_[use.resource].part / use.amount);
      }
      claim->rate = raise == room ? claim->bound : claim->rate + raise;
      for (const Use& use : claim->uses) {
        offers_[use.resource].remaining -= raise * use.amount * use.count;
      }
      // A raise too small to count would repeat for ever.
      if (claim->rate + raise == claim->rate) claim->bound = claim->rate;
    }
    std::erase_if(unfinished_, [&](RateClaim* claim) {
      if (claim->rate < claim->bound &&
          std::none_of(claim->uses.begin(), claim->uses.end(), used_up)) {
        // A claim that stayed only through rounding would shrink the next offers to the others.
        if (claim->rate < claim->bound * (1 - kNothingLeft)) return false;
        claim->rate = claim->bound;
      }
      for (const Use& use : claim->uses) offers_[use.resource].users -= use.count;
      return true;
    });
  }
}

}  // namespace batchloop
