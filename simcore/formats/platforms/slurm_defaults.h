#pragma once

#include <span>

#include "simcore/formats/platforms/slurm_conf.h"

// What a slurm.conf means where it says nothing. With Slurm 23.11, the default of SelectType went
// from select/linear to select/cons_tres, and that of PriorityType from priority/basic to
// priority/multifactor.

namespace batchloop {

// The last setting with this key, or null.
const ConfEntry* FindSetting(std::span<const ConfLine> conf, std::string_view key);

// A setting that no file for Slurm 23.11 or later has. If there is none, today's defaults hold.
const ConfEntry* SignOfOldSlurmOrNull(std::span<const ConfLine> conf);

// Whether jobs get parts of nodes.
bool SharesNodes(std::span<const ConfLine> conf);

}  // namespace batchloop
