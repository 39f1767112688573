// The native module is linked with these in place of simcore/simgrid. So SimGrid is never loaded
// into Python, whatever a scenario asks for; the EmbeddedServer leaves it to worker processes.

#include "simcore/simgrid/simgrid_engine.h"
#include "simcore/simgrid/simgrid_guard.h"
#include "simcore/simgrid/simgrid_machine.h"

namespace batchloop {

namespace {

absl::Status NoSimGrid() { return absl::InternalError("SimGrid runs only in a worker process"); }

}  // namespace

absl::StatusOr<std::shared_ptr<const Machine>> LoadSimGridMachine(const PlatformSpec& /*spec*/) {
  return NoSimGrid();
}

// NOLINTBEGIN(performance-unnecessary-value-param): the signatures are those of the real ones.

absl::StatusOr<std::unique_ptr<Engine>> MakeSimGridEngine(
    std::shared_ptr<const Machine> /*machine*/, double /*origin*/) {
  return NoSimGrid();
}

void SetSimGridAbortHandler(std::function<void(const absl::Status&)> /*handler*/) {}

// NOLINTEND(performance-unnecessary-value-param)

}  // namespace batchloop
