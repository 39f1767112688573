#include "simcore/model/formula.h"

#include <muParser.h>

#include <algorithm>
#include <cmath>
#include <vector>

#include "simcore/base/limits.h"
#include "simcore/model/status.h"

namespace batchloop {

struct Formula::Compiled {
  std::string text;
  std::vector<std::string> names;
  std::vector<double> values;  // the parser points into this
  mu::Parser parser;
};

namespace {

void DefineWhatMuparserLacks(mu::Parser& parser) {
  parser.DefineOprt(
      "%", +[](double a, double b) { return std::fmod(a, b); }, mu::prMUL_DIV, mu::oaLEFT, true);
  parser.DefineFun(
      "floor", +[](double x) { return std::floor(x); });
  parser.DefineFun(
      "ceil", +[](double x) { return std::ceil(x); });
  parser.DefineFun(
      "round", +[](double x) { return std::round(x); });
  parser.DefineFun(
      "trunc", +[](double x) { return std::trunc(x); });
  parser.DefineFun(
      "pow", +[](double x, double y) { return std::pow(x, y); });
  parser.DefineFun(
      "not", +[](double x) { return x == 0 ? 1.0 : 0.0; });
  parser.DefineFun(
      "if", +[](double test, double yes, double no) { return test != 0 ? yes : no; });
  parser.DefineFun(
      "clamp", +[](double low, double x, double high) { return std::max(low, std::min(x, high)); });
}

bool Assigns(const std::string& text) {
  for (size_t i = 0; i < text.size(); ++i) {
    const bool compares = std::string_view("<>!=").find(text[i]) != std::string_view::npos &&
                          i + 1 < text.size() && text[i + 1] == '=';
    if (compares) {
      ++i;
    } else if (text[i] == '=') {
      return true;
    }
  }
  return false;
}

}  // namespace

absl::StatusOr<Formula> Formula::Compile(const std::string& text) {
  if (text.size() > limits::kFormulaLength) {
    return PastLimit("a formula is", "{} characters", limits::kFormulaLength);
  }
  if (Assigns(text)) return BadInput("formula \"{}\" assigns with '='; expected '=='", text);
  if (text.find('\0') != std::string::npos) return BadInput("a formula holds a NUL character");

  Formula formula;
  formula.compiled_ = std::make_shared<Compiled>();
  Compiled& compiled = *formula.compiled_;
  compiled.text = text;
  try {
    DefineWhatMuparserLacks(compiled.parser);
    // The optimiser reorders arithmetic, so that a count of 3 may come out as 2.999... and be cut.
    compiled.parser.EnableOptimizer(false);
    compiled.parser.SetExpr(text);
    for (const auto& [name, unused] : compiled.parser.GetUsedVar()) compiled.names.push_back(name);
    compiled.values.resize(compiled.names.size());
    for (size_t i = 0; i < compiled.names.size(); ++i) {
      compiled.parser.DefineVar(compiled.names[i], &compiled.values[i]);
    }
    compiled.parser.Eval();
  } catch (const mu::ParserError& error) {
    return BadInput("cannot read formula \"{}\": {}", text, error.GetMsg());
  }
  if (compiled.parser.GetNumResults() != 1) {
    return BadInput("formula \"{}\" has a ',' outside a function; write decimals with '.'", text);
  }
  return formula;
}

std::span<const std::string> Formula::variables() const {
  if (!compiled_) return {};
  return compiled_->names;
}

double Formula::Evaluate(std::span<const double> values) const {
  if (!compiled_) return constant_;
  std::copy(values.begin(), values.end(), compiled_->values.begin());
  return compiled_->parser.Eval();
}

std::string Formula::text() const {
  return compiled_ ? compiled_->text : fmt::format("{}", constant_);
}

}  // namespace batchloop
