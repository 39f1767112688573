#pragma once

#include <fmt/compile.h>
#include <fmt/format.h>

#include <string>
#include <string_view>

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
    buffer_.append(raw.data(), raw.data() + raw.size());
    buffer_.push_back(',');
    return *this;
  }
  CsvFile& Number(double value);
  CsvFile& NumberIf(bool known, double value) { return known ? Number(value) : Cell(""); }
  CsvFile& Count(uint64_t value) { return Cell(Digits(fmt::format_int(value))); }
  CsvFile& Text(std::string_view text) { return Cell(CsvCell(text)); }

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

  static std::string_view Digits(const fmt::format_int& digits) {
    return {digits.data(), digits.size()};
  }
  void Flush();

  ResultSink& sink_;
  absl::Status status_;
  fmt::memory_buffer buffer_;
};

}  // namespace batchloop
