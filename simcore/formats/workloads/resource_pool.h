#pragma once

#include <absl/container/flat_hash_set.h>
#include <absl/hash/hash.h>

#include <utility>

#include "simcore/model/job.h"

namespace batchloop {

// Lets jobs that ask for the same share one record. A million jobs have few distinct requests.
class ResourcePool {
 public:
  SharedValue<ResourceRequest> Share(const ResourceRequest& asked) {
    if (asked == *SharedValue<ResourceRequest>()) return {};
    if (const auto known = known_.find(asked); known != known_.end()) return *known;
    return *known_.emplace(asked).first;
  }

  static size_t HashOf(const ResourceRequest& asked) {
    return absl::HashOf(asked.num_cores, asked.cores_per_node.min, asked.cores_per_node.max,
                        asked.num_gpus, asked.num_hosts, asked.memory_per_node,
                        asked.memory_per_core, asked.gpu_type, asked.features, asked.qos);
  }

 private:
  // With these, a look-up needs no shared copy of its key.
  static const ResourceRequest* AddressOf(const ResourceRequest& asked) { return &asked; }
  static const ResourceRequest* AddressOf(const SharedValue<ResourceRequest>& asked) {
    return &*asked;
  }
  struct Hash {
    using is_transparent = void;
    size_t operator()(const auto& asked) const { return HashOf(*AddressOf(asked)); }
  };
  struct Equal {
    using is_transparent = void;
    bool operator()(const auto& a, const auto& b) const { return *AddressOf(a) == *AddressOf(b); }
  };

  absl::flat_hash_set<SharedValue<ResourceRequest>, Hash, Equal> known_;
};

}  // namespace batchloop
