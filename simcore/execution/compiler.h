#pragma once

#include <memory>
#include <span>

#include "simcore/execution/program.h"
#include "simcore/model/formula_scope.h"

namespace batchloop {

// How a program comes to be run.
enum class Entry : uint8_t {
  kStart,     // on_init comes first
  kResize,    // on_reconfiguration and on_expansion come first
  kContinue,  // only the arguments have changed
};

struct CompileOptions {
  Entry entry = Entry::kStart;
  Position position;                       // where the main phases begin
  std::span<const uint64_t> phase_counts;  // fixed when the job started
  bool shares_nodes = false;
  bool logs_tasks = false;
  const Machine* machine = nullptr;
  double rewiring_seconds = 0;  // before all else
  // The height of the job's aggregation tree of that kind, or nothing if it cannot have one.
  absl::FunctionRef<std::optional<uint32_t>(bool streaming)> take_tree;
};

// The job must have passed CheckSize for this scope and placement. Fails only if a route does.
absl::StatusOr<std::shared_ptr<const Program>> Compile(const FormulaScope& scope,
                                                       std::shared_ptr<const Placement> placement,
                                                       const CompileOptions& options,
                                                       Engine& engine);

}  // namespace batchloop
