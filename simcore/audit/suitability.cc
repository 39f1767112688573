#include "simcore/audit/suitability.h"

#include <absl/strings/ascii.h>
#include <absl/strings/str_split.h>

#include <algorithm>

#include "simcore/formats/text/spelling.h"

namespace batchloop {

namespace {

struct Verdict {
  bool meets = false;
  size_t choices = 0;  // between the expression's brackets
};

// Whether a node with `features` meets an expression in lower case, given one of its choices.
Verdict JudgeNode(std::string_view expression, const std::vector<std::string>& features,
                  size_t choice) {
  struct Group {
    bool is_brackets = false;
    bool value = false;
    bool needs_next = false;  // The last sign was "&" or ",".
  };
  std::vector<Group> open(1);
  size_t choices = 0;
  const auto take = [&](bool operand) {
    Group& group = open.back();
    if (group.is_brackets) {
      // The nodes of "[a*2&b*4]" are of both kinds, so each needs only one of the two.
      group.value = group.value || (operand && choices == choice + 1);
    } else {
      group.value = group.needs_next ? group.value && operand : group.value || operand;
    }
  };
  bool is_count = false;
  while (!expression.empty()) {
    const std::string_view word = expression.substr(0, expression.find_first_of("()[]&,|* \t"));
    const char sign = expression.front();
    expression.remove_prefix(std::max<size_t>(1, word.size()));
    if (!word.empty()) {
      if (!std::exchange(is_count, false)) take(std::ranges::count(features, word) > 0);
    } else if (sign == '(' || sign == '[') {
      open.push_back({.is_brackets = sign == '['});
      if (sign == '[') ++choices;
    } else if ((sign == ')' || sign == ']') && open.size() > 1) {
      const bool value = open.back().value;
      open.pop_back();
      take(value);
    } else if (sign == '&' || sign == ',' || sign == '|') {
      open.back().needs_next = sign != '|';
      if (sign == '|' && open.back().is_brackets) ++choices;
    } else if (sign == '*') {
      is_count = true;
    }
  }
  return {open.front().value, choices};
}

bool LiesIn(const absl::flat_hash_map<std::string, NodeSet>& sets, const std::string& name,
            const NodeSet& nodes) {
  const auto found = sets.find(name);
  return found != sets.end() && found->second.Contains(nodes);
}

}  // namespace

Suitability::Suitability(std::span<const HostRows> hosts) : hosts_(hosts) {
  for (const HostRows& rows : hosts) {
    for (const std::string& name : rows.partitions) by_partition_[name].Add(NodeSet(rows.ids));
    for (const absl::string_view type : absl::StrSplit(rows.gpu_type, ',', absl::SkipEmpty()))
      by_gpu_type_[std::string(type)].Add(NodeSet(rows.ids));
    states_features_ |= !rows.features.empty();
  }
}

const Suitability::Choices& Suitability::WithFeatures(const std::string& expression) {
  Choices& choices = by_expression_[expression];
  if (!choices.empty()) return choices;
  const std::string lower = absl::AsciiStrToLower(expression);
  choices.resize(std::max<size_t>(1, JudgeNode(lower, {}, 0).choices));
  for (size_t choice = 0; choice < choices.size(); ++choice) {
    for (const HostRows& rows : hosts_) {
      if (JudgeNode(lower, rows.features, choice).meets) choices[choice].Add(NodeSet(rows.ids));
    }
  }
  return choices;
}

std::string Suitability::FaultOf(const RequestRow& job, const NodeSet& nodes) {
  if (!by_partition_.empty() && !job.partition.empty() &&
      std::ranges::none_of(NamesInCell(job.partition), [&](const std::string& name) {
        return LiesIn(by_partition_, name, nodes);
      })) {
    return "outside its partition " + Quoted(job.partition);
  }
  if (!by_gpu_type_.empty() && !job.gpu_type.empty() &&
      !LiesIn(by_gpu_type_, absl::AsciiStrToLower(job.gpu_type), nodes)) {
    return "without GPUs of its type " + Quoted(job.gpu_type);
  }
  if (states_features_ && !absl::StripAsciiWhitespace(job.features).empty() &&
      std::ranges::none_of(WithFeatures(job.features),
                           [&nodes](const NodeSet& choice) { return choice.Contains(nodes); })) {
    return "without its features " + Quoted(job.features);
  }
  return "";
}

}  // namespace batchloop
