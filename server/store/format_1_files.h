#pragma once

#include <string_view>

#include "simcore/formats/text/input_source.h"

namespace batchloop {

// WithFormat1Meanings puts it before each key of a job that has a meaning only now. Where such a
// key becomes an attribute, ReadFormat1Workload takes it off again.
inline constexpr std::string_view kHiddenKeyPrefix = "format 1: ";

// Rewrites the files of a format-1 run so that they state what release 0.1.0 assumed, and today's
// readers give what it gave:
// - In a Batsim profile, a missing amount was 0, and "nb" was ignored.
// - A host such as master_host0 was a node.
// Files are known by their content. Any other file stays as it is, and so does a faulty one.
Bundle WithFormat1Meanings(Bundle files);

}  // namespace batchloop
