#pragma once

#include <fmt/compile.h>
#include <fmt/format.h>

#include <algorithm>
#include <string>
#include <string_view>

#include "simcore/base/digits.h"
#include "simcore/model/node_set.h"
#include "simcore/model/simulation.h"

namespace batchloop {

// A user's text as one cell: quoted where needed, and marked so that no spreadsheet runs it.
std::string CsvCell(std::string_view text);

// One result file, handed to the sink in blocks. After an error it drops what it is given.
class CsvFile {
 public:
  CsvFile(ResultSink& sink, std::string_view name) : sink_(sink), status_(sink.BeginFile(name)) {}

  // Each of these adds one cell. Times keep all their digits.
  CsvFile& Cell(std::string_view raw) {
    return EndCell(std::copy(raw.begin(), raw.end(), RoomFor(raw.size())));
  }
  CsvFile& Number(double value);
  CsvFile& NumberIf(bool known, double value) { return known ? Number(value) : Cell(""); }
  CsvFile& Count(uint64_t value) { return EndCell(WriteDigits(value, RoomFor(kNumberChars))); }
  CsvFile& CountIfAny(uint64_t value) { return value > 0 ? Count(value) : Cell(""); }
  CsvFile& Text(std::string_view text);
  CsvFile& Nodes(const NodeSet& nodes) {
    return EndCell(WriteRanges(nodes.ranges(), RoomFor(nodes.ranges().size() * kRangeChars)));
  }

  void EndRow() {
    buffer_[buffer_.size() - 1] = '\n';
    if (buffer_.size() >= kBlockBytes) Flush();
  }

  bool ok() const { return status_.ok(); }
  absl::Status Finish() {
    Flush();
    return status_;
  }

 private:
  static constexpr size_t kBlockBytes = size_t{1} << 18;

  static constexpr size_t kNumberChars = 32;

  // With one more for the comma.
  char* RoomFor(size_t chars) {
    buffer_.reserve(buffer_.size() + chars + 1);
    return buffer_.end();
  }
  CsvFile& EndCell(char* end) {
    *end = ',';
    buffer_.resize(end + 1 - buffer_.data());
    return *this;
  }
  void Flush();

  ResultSink& sink_;
  absl::Status status_;
  fmt::memory_buffer buffer_;
};

}  // namespace batchloop
