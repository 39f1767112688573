#pragma once

#include <absl/container/node_hash_map.h>
#include <absl/status/statusor.h>

#include <memory>
#include <string>

#include "simcore/formats/applications/application_reader.h"
#include "simcore/formats/applications/argument_binding.h"
#include "simcore/model/decisions.h"
#include "simcore/model/scenario.h"

namespace batchloop {

// Makes jobs of the submissions of a scheduler, by the rules of a job list.
class SubmissionReader {
 public:
  explicit SubmissionReader(std::shared_ptr<const Scenario> scenario);

  absl::StatusOr<Job> Read(const SubmitJob& submission);

 private:
  absl::StatusOr<const ReadApplication*> FindModel(const std::string& text);

  std::shared_ptr<const Scenario> scenario_;
  ArgumentBinder binder_;
  FormulaCache formulas_;
  absl::node_hash_map<std::string, ReadApplication> models_;  // by their text
};

}  // namespace batchloop
