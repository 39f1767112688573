#pragma once

#include <fmt/format.h>

#include <array>
#include <cstdint>
#include <string_view>

#include "simcore/model/ids.h"
#include "simcore/model/status.h"

namespace batchloop {

enum class LinkClass : uint8_t { kHost, kSwitch, kGlobal, kFileSystem };

inline constexpr std::string_view kLinkClassNames[] = {"host", "switch", "global", "file_system"};

// The part of its bandwidth that each class of links has left.
struct LinkShares {
  std::array<double, std::size(kLinkClassNames)> shares{1, 1, 1, 1};

  double& operator[](LinkClass links) { return shares[Raw(links)]; }
  double operator[](LinkClass links) const { return shares[Raw(links)]; }
  bool operator==(const LinkShares&) const = default;
};

// All that holds one job back.
struct Throttle {
  double job = 1;  // the part of any link that its messages may use
  LinkShares links;

  bool operator==(const Throttle&) const = default;
};

inline constexpr double kLeastBandwidthShare = 1e-6;

inline absl::Status CheckBandwidthShare(double share, bool engine_throttles) {
  if (!(share >= kLeastBandwidthShare && share <= 1))
    return BadInput("expected a bandwidth share from {} to 1, found {}", kLeastBandwidthShare,
                    share);
  if (share < 1 && !engine_throttles) return BadInput("only the fast engine throttles bandwidth");
  return absl::OkStatus();
}

}  // namespace batchloop
