#pragma once

#include <absl/functional/function_ref.h>

#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

namespace batchloop {

// The lines of a text that are not blank. A copy reads on independently, from the same place.
class Lines {
 public:
  explicit Lines(std::string_view text) : rest_(text) {}

  std::optional<std::string_view> Next();
  // The number of the line that Next() returned last, counted from 1.
  uint64_t number() const { return number_; }

 private:
  std::string_view rest_;
  uint64_t number_ = 0;
};

// The most lines of free text that may stand above the header or the first row of a table.
inline constexpr int kMaxTitleLines = 100;

inline constexpr char kAnyBlanks = ' ';  // As a separator, it stands for any run of blanks.

// Splits `line` into `fields`, without the blanks and quotes around each. A quote that is never
// closed is ordinary text.
void SplitFields(std::string_view line, char separator, std::vector<std::string_view>& fields);

// The text of a field from SplitFields, with each doubled quote made a single one.
std::string FieldText(std::string_view field);

struct Header {
  char separator = ',';
  std::vector<std::string> names;  // in lower case
  std::string_view line;           // as the file has it

  std::optional<size_t> Find(std::string_view name) const;
};

// Reads up to the first line that `suits` with one of the usual separators, past any title.
std::optional<Header> FindHeader(Lines& lines, absl::FunctionRef<bool(const Header&)> suits);

}  // namespace batchloop
