#pragma once

#include <absl/status/status.h>

#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "simcore/formats/applications/application_reader.h"
#include "simcore/model/job.h"

namespace batchloop {

struct BindingFault {
  absl::Status status;
  std::string argument;  // the one at fault, or empty if it is the job as a whole
};

// Gives jobs their application, and makes sure that each of its variables will have a value.
class ArgumentBinder {
 public:
  // The scheduler will set the `promised` variables. They must outlive this.
  ArgumentBinder(std::span<const std::string> promised, bool round_arguments);

  std::optional<BindingFault> Bind(const ReadApplication& model, FormulaCache& formulas,
                                   Job& job) const;

 private:
  bool IsNumeric(const std::string& name, const Job& job, bool in_evolving_request) const;
  std::optional<BindingFault> BindVariable(const VariableUse& use, FormulaCache& formulas,
                                           Job& job) const;

  std::span<const std::string> promised_;
  bool round_arguments_;
  std::vector<std::string_view> built_in_[2];  // by whether in an evolving request
};

}  // namespace batchloop
