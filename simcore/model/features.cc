#include "simcore/model/features.h"

#include <algorithm>

#include "absl/strings/match.h"
#include "simcore/base/limits.h"
#include "simcore/model/status.h"

namespace batchloop {

namespace {

bool IsCount(std::string_view word) {
  return !word.empty() && word.find_first_not_of("0123456789") == std::string_view::npos;
}

// Parses an expression and works out its value in one pass.
class Evaluation {
 public:
  Evaluation(std::string_view expression, std::span<const std::string> features,
             std::optional<size_t> choice)
      : rest_(expression), features_(features), choice_(choice) {
    SkipBlanks();
    value_ = rest_.empty() || Chain();
    if (!rest_.empty()) Expect("\"&\" or \"|\"");
  }

  bool value() const { return value_; }
  size_t choices() const { return std::max<size_t>(1, choices_); }
  // What the text should have had where it first went wrong, or null.
  const char* expected() const { return expected_; }

 private:
  void Expect(const char* what) {
    if (expected_ == nullptr) expected_ = what;
    rest_ = {};
  }

  void SkipBlanks() { rest_.remove_prefix(std::min(rest_.size(), rest_.find_first_not_of(" \t"))); }

  bool Take(std::string_view signs) {
    if (rest_.empty() || signs.find(rest_.front()) == std::string_view::npos) return false;
    rest_.remove_prefix(1);
    SkipBlanks();
    return true;
  }

  std::string_view Word() {
    const std::string_view word = rest_.substr(0, rest_.find_first_of("&,|()[]* \t"));
    rest_.remove_prefix(word.size());
    SkipBlanks();
    return word;
  }

  bool Chain() {
    bool value = Term();
    while (true) {
      if (Take("&,")) {
        value = Term() && value;
      } else if (Take("|")) {
        value = Term() || value;
      } else {
        return value;
      }
    }
  }

  // In "[a*2&b*4]" the job has nodes of both kinds, so a node needs only one of them.
  bool Choices() {
    if (choices_ > 0) Expect("brackets only once");
    bool value = false;
    do {
      const bool chosen = !choice_ || *choice_ == choices_;
      ++choices_;
      do {
        value |= Term() && chosen;
      } while (Take("&,"));
    } while (Take("|"));
    if (!Take("]")) Expect("\"]\"");
    return value;
  }

  bool Term() {
    if (Take("[")) return Choices();
    bool value = false;
    if (Take("(")) {
      value = Chain();
      if (!Take(")")) Expect("\")\"");
    } else {
      const std::string_view name = Word();
      if (name.empty()) Expect("the name of a feature");
      value = std::any_of(features_.begin(), features_.end(), [name](const std::string& feature) {
        return absl::EqualsIgnoreCase(feature, {name.data(), name.size()});
      });
    }
    if (Take("*") && !IsCount(Word())) Expect("a count after \"*\"");
    return value;
  }

  std::string_view rest_;
  std::span<const std::string> features_;
  std::optional<size_t> choice_;
  size_t choices_ = 0;
  const char* expected_ = nullptr;
  bool value_ = false;
};

}  // namespace

absl::Status CheckFeatureExpression(std::string_view expression) {
  if (expression.size() > limits::kFeaturesLength)
    return PastLimit("the expression is", "{} characters", limits::kFeaturesLength);
  const Evaluation parsed(expression, {}, std::nullopt);
  if (parsed.expected() == nullptr) return absl::OkStatus();
  return BadInput("expected {} in \"{}\"", parsed.expected(), expression);
}

size_t CountFeatureChoices(std::string_view expression) {
  return Evaluation(expression, {}, std::nullopt).choices();
}

bool MeetsFeatures(std::string_view expression, std::span<const std::string> features,
                   std::optional<size_t> choice) {
  return Evaluation(expression, features, choice).value();
}

}  // namespace batchloop
