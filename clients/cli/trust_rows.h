#pragma once

#include <string>

namespace batchloop {

// Prints the error against recorded waits and the noise, if this text of a summary.json has them.
void PrintTrust(const std::string& summary);

}  // namespace batchloop
