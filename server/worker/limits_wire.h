#pragma once

#include "server/worker/worker.pb.h"
#include "simcore/base/limits.h"

namespace batchloop {

inline void ToWire(const Limits& limits, worker::Limits& out) {
  out.set_input_bytes(limits.input_bytes);
  out.set_nodes(limits.nodes);
  out.set_jobs(limits.jobs);
  out.set_nesting(limits.nesting);
  out.set_formula_depth(limits.formula_depth);
}

inline Limits FromWire(const worker::Limits& limits) {
  return {limits.input_bytes(), limits.nodes(), limits.jobs(), limits.nesting(),
          limits.formula_depth()};
}

}  // namespace batchloop
