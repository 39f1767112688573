#pragma once

#include "simcore/formats/text/input_source.h"

namespace batchloop {

// Rewrites the files of a format-1 run so that they state what release 0.1.0 assumed, and today's
// readers give what it gave:
// - In a Batsim profile, a missing amount was 0, and "nb" was ignored.
// - A host such as master_host0 was a node.
// Files are known by their content. Any other file stays as it is, and so does a faulty one.
Bundle WithFormat1Meanings(Bundle files);

}  // namespace batchloop
