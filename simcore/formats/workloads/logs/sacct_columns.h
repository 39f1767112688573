#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <string_view>
#include <vector>

#include "simcore/formats/text/delimited_text.h"

namespace batchloop {

// Such as "None" and "Unknown".
bool MeansNothing(std::string_view field);
// Slurm keeps the highest numbers of its types for no value and for no limit.
bool IsSlurmsNoValue(double number);
// Such as "12" or "1.5K".
std::optional<double> ReadSacctCount(std::string_view field);
// One amount in a list such as "cpu=12,gres/gpu=2".
std::optional<double> ReadTres(std::string_view list, std::string_view name);

// Whether we know what sacct writes under this name, which is in lower case.
bool IsSacctColumn(std::string_view name);

// Matches the fields of a row to the columns. sacct escapes nothing, so free text and lists may
// have been split at a separator of their own.
class SacctColumns {
 public:
  explicit SacctColumns(const Header& header);

  size_t size() const { return kinds_.size(); }
  // Whether a line that ends in this field may have been broken inside it.
  bool MayBreakIn(size_t field) const { return field >= first_free_text_; }
  bool ends_in_free_text() const { return kinds_.back() == Kind::kFreeText; }

  // Joins the parts of split fields. Returns false if the row fits the columns in no way.
  bool Fit(std::vector<std::string_view>& fields) const;
  // Whether the row has one field for each column, and each of the right kind.
  bool FitsExactly(std::span<const std::string_view> fields) const;

  enum class Kind : uint8_t {
    kOther,
    kFreeText,
    kList,
    kTres,
    kId,
    kTime,
    kDuration,
    kCount,
    kState
  };

 private:
  bool FitFrom(size_t column, size_t field, std::span<const std::string_view> fields,
               std::vector<bool>& tried, std::vector<std::string_view>& joined) const;

  char separator_;
  std::vector<Kind> kinds_;
  size_t first_free_text_ = SIZE_MAX;
};

}  // namespace batchloop
