#pragma once

#include <fmt/format.h>

#include <string>

#include "simcore/model/reason.h"
#include "simcore/model/share.h"

namespace batchloop {

// The first resource of which a node has too little.
struct Shortage {
  Reason reason = Reason::kBusyCores;
  std::string text;  // such as "short of cores: 4 needed, 2 free"
};

// `free` does not cover `needed`.
inline Shortage ShortageOf(const NodeShare& free, const NodeShare& needed) {
  const auto of = [](Reason reason, const char* noun, const auto& more, const auto& less) {
    return Shortage{reason, fmt::format("short of {}: {} needed, {} free", noun, more, less)};
  };
  if (free.cores < needed.cores) return of(Reason::kBusyCores, "cores", needed.cores, free.cores);
  if (free.gpus < needed.gpus) return of(Reason::kBusyGpus, "GPUs", needed.gpus, free.gpus);
  return of(Reason::kBusyMemory, "memory", DescribeMemory(needed.memory),
            DescribeMemory(free.memory));
}

}  // namespace batchloop
