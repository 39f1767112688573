#pragma once

#include <optional>
#include <span>
#include <string>
#include <string_view>

#include "absl/status/status.h"

namespace batchloop {

// Expressions over the features of a node, as Slurm's --constraint has them: names joined by "&"
// (or ",") and "|", which bind alike and from left to right, and parentheses. "[a|b]" asks that all
// nodes of a job have the same one of the choices. A count, as in "a*2", is read and not used.
// Names match in any letter case.

absl::Status CheckFeatureExpression(std::string_view expression);

// These two take an expression that has passed the check.

// The number of choices between its brackets, or 1 if it has none.
size_t CountFeatureChoices(std::string_view expression);
// Whether a node with `features` meets it: with the given choice, or else with any.
bool MeetsFeatures(std::string_view expression, std::span<const std::string> features,
                   std::optional<size_t> choice = std::nullopt);

}  // namespace batchloop
