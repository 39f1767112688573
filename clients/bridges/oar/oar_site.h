#pragma once

#include <memory>

#include "clients/bridges/common/enclosure.h"
#include "clients/bridges/oar/oar.h"
#include "clients/bridges/oar/oar_resources.h"

namespace batchloop {

// OAR's database, and the agent that works on it through OAR's own library.
struct OarSite {
  std::unique_ptr<Enclosure> enclosure;
  Child* agent = nullptr;

  // `now` is a Unix time.
  static absl::StatusOr<OarSite> Start(const OarOptions& options, const OarResources& resources,
                                       int64_t now, const BridgeContext& context);
};

}  // namespace batchloop
