#pragma once

#include <absl/status/statusor.h>

#include <initializer_list>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace batchloop {

// The "key=value,key=value" after a policy's name. Only the first fault is kept, and reading goes
// on with the defaults.
class Parameters {
 public:
  explicit Parameters(std::string_view text);

  std::optional<double> Number(const std::string& key, double least, double most);
  std::optional<uint32_t> Count(const std::string& key, uint32_t least, uint32_t most);
  std::optional<double> Seconds(const std::string& key, double least, double most);
  std::optional<double> Watts(const std::string& key);
  std::optional<double> Share(const std::string& key, double least);
  // The index in `words`; by default `fallback`.
  size_t Choice(const std::string& key, std::initializer_list<std::string_view> words,
                size_t fallback = 0);
  bool Flag(const std::string& key, bool fallback);

  // Also refuses a key that nobody has asked for.
  absl::Status Finish() const;

 private:
  std::optional<std::string> Take(const std::string& key);
  std::optional<double> Quantity(const std::string& key, double least, double most,
                                 absl::StatusOr<double> (*parse)(std::string_view));

  std::map<std::string, std::string> values_;
  std::vector<std::string> known_;
  absl::Status status_;
};

}  // namespace batchloop
