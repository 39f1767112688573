#pragma once

#include <cstdint>
#include <span>
#include <vector>

namespace batchloop {

// `count` equal activities each put `amount` on the resource.
struct Use {
  uint32_t resource = 0;
  double count = 1;
  double amount = 0;
};

// Equal activities, which therefore get one rate.
struct RateClaim {
  std::span<const Use> uses;
  double bound = 0;  // on the rate; may be infinite
  double rate = 0;   // the result, in activities per second
};

// The sharing law of docs/model.md. It keeps only scratch memory.
class Sharing {
 public:
  // Sets the rate of each claim. `capacities` is indexed by Use::resource; the cost follows the
  // claims, not its size.
  void Solve(std::span<RateClaim> claims, std::span<const double> capacities);

 private:
  struct Offer {
    double remaining = 0;
    double users = 0;
    double part = 0;
  };

  std::vector<Offer> offers_;
  std::vector<uint32_t> resources_;
  std::vector<RateClaim*> unfinished_;
};

}  // namespace batchloop
