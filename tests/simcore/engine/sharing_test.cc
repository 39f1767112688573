#include "simcore/engine/fast/sharing.h"

#include <cmath>
#include <string>

#include "simcore/model/ids.h"
#include "tests/simcore/engine/exact_solver.h"
#include "tests/support/matchers.h"
#include "tests/support/random.h"

namespace batchloop {
namespace {

TEST(Sharing, GivesWhatABoundLeavesToTheOthers) {
  const std::vector<Use> one = {{0, 1, 1}};
  const std::vector<Use> two_heavy = {{0, 2, 5}};
  std::vector<RateClaim> claims = {{one, 10}, {two_heavy, kNever}};
  Sharing().Solve(claims, std::vector<double>{90});
  EXPECT_DOUBLE_EQ(claims[0].rate, 10);
  EXPECT_DOUBLE_EQ(claims[1].rate, 8);
}

TEST(Sharing, FinishesAClaimThatOnlyRoundingKeepsFromItsBound) {
  const std::vector<Use> first = {{0, 1, 1}};
  const std::vector<Use> both = {{0, 1, 1}, {1, 1, 1}};
  const std::vector<Use> second = {{1, 1, 1}};
  // The first round gives 6.5, 5, 5 and 3. In the next, the two without a bound split what is left.
  std::vector<RateClaim> claims = {
      {first, std::nextafter(6.5, 7)}, {both, kNever}, {second, kNever}, {second, 3}};
  Sharing().Solve(claims, std::vector<double>{13, 15});
  EXPECT_DOUBLE_EQ(claims[1].rate, 6);
  EXPECT_DOUBLE_EQ(claims[2].rate, 6);
}

TEST(Sharing, EqualsTheExactSolverAmidTies) {
  CheckProperty(1000, [] {
    std::vector<double> capacities;
    exact::ByResource named;
    for (uint32_t resource = 0; resource < 4; ++resource)
      named[std::to_string(resource)] = capacities.emplace_back(Pick(1, 6));
    std::vector<std::vector<Use>> uses(Pick(2, 7));
    std::vector<RateClaim> claims;
    std::vector<exact::Activity> activities(uses.size());
    std::vector<exact::Activity*> all;
    for (std::vector<Use>& own : uses) {
      exact::Activity& activity = *all.emplace_back(&activities[claims.size()]);
      for (uint32_t resource = Pick(0, 3); resource < 4; resource += Pick(1, 3)) {
        own.push_back({resource, 1, 1.0 * Pick(1, 3)});
        activity.amounts[std::to_string(resource)] = own.back().amount;
      }
      if (Pick(0, 1) == 0) activity.bound = exact::Real{1} / Pick(1, 6);
      claims.push_back({own, static_cast<double>(activity.bound)});
    }
    Sharing().Solve(claims, capacities);
    exact::Share(all, named);
    for (size_t i = 0; i < claims.size(); ++i) {
      Require(std::abs(claims[i].rate / activities[i].rate - 1) < 1e-9,
              fmt::format("{} in place of {}", claims[i].rate, activities[i].rate));
    }
  });
}

TEST(Sharing, OverloadsNoResourceAndHoldsNoActivityBackWithoutCause) {
  CheckProperty(500, [] {
    std::vector<double> capacities(4);
    for (double& capacity : capacities) capacity = Pick(1, 1000);
    std::vector<std::vector<Use>> uses(Pick(1, 8));
    std::vector<RateClaim> claims;
    for (std::vector<Use>& own : uses) {
      for (uint32_t resource = Pick(0, 3); resource < 4; resource += Pick(1, 3)) {
        own.push_back({resource, 1.0 * Pick(1, 4), 1.0 * Pick(1, 50)});
      }
      claims.push_back({own, Pick(0, 1) == 0 ? kNever : Pick(1, 20)});
    }
    Sharing().Solve(claims, capacities);

    std::vector<double> load(4);
    for (const RateClaim& claim : claims) {
      for (const Use& use : claim.uses)
        load[use.resource] += claim.rate * use.count * use.amount / capacities[use.resource];
    }
    for (const RateClaim& claim : claims) {
      double fullest = 0;
      for (const Use& use : claim.uses) fullest = std::max(fullest, load[use.resource]);
      Require(fullest < 1 + 1e-9, "a resource is overloaded");
      Require(fullest > 1 - 1e-9 || claim.rate == claim.bound, "an activity could go faster");
    }
  });
}

}  // namespace
}  // namespace batchloop
