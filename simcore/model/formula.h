#pragma once

#include <memory>
#include <span>
#include <string>

#include "absl/status/statusor.h"

namespace batchloop {

// A number, or an expression over named variables that is compiled once. Copies share the compiled
// form, so a formula and its copies must be evaluated by one thread at a time.
class Formula {
 public:
  Formula() = default;
  explicit Formula(double constant) : constant_(constant) {}

  static absl::StatusOr<Formula> Compile(const std::string& text);

  std::span<const std::string> variables() const;
  // `values` holds one value for each of `variables()`, in that order.
  double Evaluate(std::span<const double> values) const;
  std::string text() const;

 private:
  struct Compiled;

  double constant_ = 0;
  std::shared_ptr<Compiled> compiled_;
};

}  // namespace batchloop
