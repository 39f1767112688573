#pragma once

#include "simcore/formats/platforms/machine_fields.h"
#include "simcore/model/inventory.h"

namespace batchloop {

// Reads the keys that describe a node, which a generated machine and each of its kinds can have.
void ReadNodeFields(MachineFields& fields, NodeKind& kind);

// Reads the "node_kinds" and the "partitions" of a generated machine. Each kind starts from
// `usual`. Without any kinds, the machine has `nodes` of that one.
Inventory ReadNodeKinds(const JsonValue& root, const NodeKind& usual, uint32_t nodes);

}  // namespace batchloop
