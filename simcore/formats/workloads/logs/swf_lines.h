#pragma once

#include <absl/status/status.h>

#include <array>
#include <optional>
#include <string_view>

namespace batchloop {

// Numbered from 1, as the format's definition does.
enum class SwfField : size_t {
  kJobNumber = 1,
  kSubmitTime = 2,
  kWaitTime = 3,
  kRunTime = 4,
  kProcessors = 5,
  kUsedMemory = 7,
  kRequestedProcessors = 8,
  kRequestedTime = 9,
  kRequestedMemory = 10,
  kStatus = 11,
  kUser = 12,
  kGroup = 13,
  kPartition = 16,
  kPrecedingJob = 17,
  kThinkTime = 18,
};
inline constexpr size_t kSwfFields = 18;
inline constexpr size_t kFewestSwfFields = 9;

struct SwfRow {
  std::array<std::string_view, kSwfFields> fields;
  size_t count = 0;

  // Empty if the row is too short for it.
  std::string_view operator[](SwfField field) const {
    return fields[static_cast<size_t>(field) - 1];
  }
  void Add(std::string_view field) {
    if (count < fields.size()) fields[count] = field;
    ++count;
  }
};

// What follows the colon in a comment such as "MaxProcs: 128", if it has that key.
std::optional<std::string_view> SwfValueOf(std::string_view comment, std::string_view key);
// The number that such a value begins with.
std::optional<double> SwfNumberIn(std::string_view value);

// The lines of an SWF log, with any of the separators that people save it with.
class SwfLines {
 public:
  enum class Kind : uint8_t { kEnd, kComment, kTitle, kRow };  // a title is text above the rows

  explicit SwfLines(std::string_view text);

  Kind Next();
  // These tell of the line that Next() has come to. A comment is without its sign.
  uint64_t number() const { return number_; }
  std::string_view text() const { return text_; }
  const SwfRow& row() const { return row_; }
  // Fails if it has fewer fields than the first.
  absl::Status ExpectWholeRow() const;

 private:
  bool FindSeparator();

  std::string_view rest_;
  char line_end_;
  char separator_ = 0;
  size_t expected_fields_ = kSwfFields;
  uint64_t number_ = 0;
  std::string_view text_;
  SwfRow row_;
};

}  // namespace batchloop
