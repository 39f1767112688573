#pragma once

#include <cstdint>
#include <string_view>
#include <utility>
#include <vector>

#include "simcore/base/limits.h"
#include "simcore/formats/text/json_reader.h"

namespace batchloop {

// Reads the keys that an object of a generated machine has, over the values so far. A fault goes to
// the object's findings.
class MachineFields {
 public:
  enum class Quantity : uint8_t { kBandwidth, kTime, kSpeed };

  // `known` are the keys that the caller reads by itself.
  MachineFields(const JsonValue& object, std::vector<std::string_view> known)
      : object_(object), known_(std::move(known)) {}

  JsonValue Take(std::string_view key);
  void Count(std::string_view key, uint32_t& value, uint32_t least = 1,
             uint32_t most = limits::kNodes);
  void Number(std::string_view key, double& value, double least, double most);
  void Measure(std::string_view key, double& value, Quantity quantity);
  // One value may stand for a list of one.
  void Measures(std::string_view key, std::vector<double>& values, Quantity quantity);
  void Memory(std::string_view key, uint64_t& bytes);

  // Warns of all other keys.
  void Finish() const { object_.ExpectKeys(known_); }

 private:
  const JsonValue& object_;
  std::vector<std::string_view> known_;
};

}  // namespace batchloop
