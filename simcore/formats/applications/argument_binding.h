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
  std::string argument;  // The argument at fault; empty if the job as a whole is.
};

// Gives jobs their application, and makes sure that each of its variables will have a value.
class ArgumentBinder {
 public:
  // `runtime_arguments` are the variables that the scheduler will set. They must outlive this.
  ArgumentBinder(std::span<const std::string> runtime_arguments, bool round_arguments);

  std::optional<BindingFault> Bind(const ReadApplication& model, FormulaCache& formulas,
                                   Job& job) const;

 private:
  bool IsNumeric(const std::string& name, const Job& job, bool in_evolving_request) const;
  std::optional<BindingFault> BindVariable(const VariableUse& use, FormulaCache& formulas,
                                           Job& job) const;

  std::span<const std::string> runtime_arguments_;
  bool round_arguments_;
  std::vector<std::string_view> built_in_[2];  // Outside and inside an evolving request.
};

}  // namespace batchloop
