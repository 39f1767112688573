#include "simcore/formats/workloads/logs/sacct_columns.h"

#include <absl/strings/ascii.h>

#include <algorithm>
#include <cmath>

#include "simcore/formats/text/spelling.h"
#include "simcore/formats/text/time_text.h"
#include "simcore/model/quantities.h"

namespace batchloop {

namespace {

using Kind = SacctColumns::Kind;

// Past this, a row is not worth the search.
constexpr size_t kMaxSurplusFields = 256;

bool IsAmong(std::string_view word, std::initializer_list<std::string_view> words) {
  return std::any_of(words.begin(), words.end(),
                     [word](std::string_view other) { return EqualIgnoringCase(word, other); });
}

Kind KindOf(std::string_view name) {
  if (IsAmong(name, {"jobid", "jobidraw"})) return Kind::kId;
  if (IsAmong(name, {"submit", "eligible", "start", "end"})) return Kind::kTime;
  if (IsAmong(name, {"elapsed", "timelimit", "timelimitraw", "cputime", "totalcpu", "suspended"}))
    return Kind::kDuration;
  if (IsAmong(name, {"ncpus", "alloccpus", "reqcpus", "nnodes", "allocnodes", "ntasks",
                     "elapsedraw", "cputimeraw", "priority", "uid", "gid"}))
    return Kind::kCount;
  if (IsAmong(name, {"jobname", "comment", "admincomment", "systemcomment", "submitline", "workdir",
                     "constraints", "extra", "container", "stdin", "stdout", "stderr", "wckey"}))
    return Kind::kFreeText;
  if (IsAmong(name, {"nodelist", "partition", "flags", "reqgres", "allocgres", "licenses"}))
    return Kind::kList;
  if (name.find("tres") != std::string_view::npos) return Kind::kTres;
  return name == "state" ? Kind::kState : Kind::kOther;
}

bool IsState(std::string_view field) {
  constexpr std::string_view kStarts[] = {"boo", "can", "com", "con", "dea", "fai", "nod", "out",
                                          "pen", "pre", "run", "req", "res", "rev", "sus", "tim"};
  return field.size() <= 3 ||
         std::any_of(std::begin(kStarts), std::end(kStarts), [field](std::string_view start) {
           return EqualIgnoringCase(field.substr(0, 3), start);
         });
}

bool Suits(Kind kind, std::string_view field) {
  if (kind == Kind::kId) return !field.empty() && absl::ascii_isdigit(field.front());
  if (MeansNothing(field)) return true;
  if (kind == Kind::kTime) return IsTime(field);
  if (kind == Kind::kDuration) return ReadSlurmDuration(field).has_value();
  if (kind == Kind::kCount) return ReadSacctCount(field).has_value();
  if (kind == Kind::kTres) return field.find('=') != std::string_view::npos;
  return kind != Kind::kState || IsState(field);
}

std::string_view Joined(std::string_view first, std::string_view last) {
  return {first.begin(), last.end()};
}

// How many of `fields` the first column must take, as its own syntax shows.
size_t LeastParts(Kind kind, std::span<const std::string_view> fields) {
  size_t parts = 1;
  for (; parts < fields.size(); ++parts) {
    const std::string_view so_far = Joined(fields.front(), fields[parts - 1]);
    const size_t equals = fields[parts].find('=');
    // Two lists of resources may be neighbours. Neither names one twice.
    const bool more_resources =
        kind == Kind::kTres && !so_far.empty() && equals != std::string_view::npos &&
        !ReadTres(so_far, fields[parts].substr(0, equals)) && !fields[parts].starts_with("billing");
    const bool in_brackets =
        kind != Kind::kFreeText && std::count(so_far.begin(), so_far.end(), '[') >
                                       std::count(so_far.begin(), so_far.end(), ']');
    if (!more_resources && !in_brackets) break;
  }
  return parts;
}

}  // namespace

bool MeansNothing(std::string_view field) {
  return field.empty() ||
         (!absl::ascii_isdigit(field.front()) &&
          IsAmong(field, {"none", "unknown", "n/a", "na", "nan", "nat", "null", "unlimited",
                          "infinite", "partition_limit", "partition+", "invalid"}));
}

bool IsSlurmsNoValue(double number) {
  return number == INT32_MAX || number == UINT32_MAX - 1.0 || number == UINT32_MAX;
}

std::optional<double> ReadSacctCount(std::string_view field) {
  const size_t power = field.empty()
                           ? std::string_view::npos
                           : std::string_view("KMGTP").find(absl::ascii_toupper(field.back()));
  if (power != std::string_view::npos) field.remove_suffix(1);
  const std::optional<double> number = ReadNumber(field);
  if (!number || *number < 0) return std::nullopt;
  return std::round(*number * std::pow(1024, power + 1));
}

std::optional<double> ReadTres(std::string_view list, std::string_view name) {
  std::optional<double> typed;  // "gres/gpu:v100=2" may stand beside "gres/gpu=2", or alone
  for (size_t end = 0; end != std::string_view::npos; list.remove_prefix(end + 1)) {
    end = list.find(',');
    const std::string_view item = list.substr(0, end);
    const size_t equals = item.rfind('=');
    if (equals == std::string_view::npos) continue;
    const double amount = ReadSacctCount(item.substr(equals + 1)).value_or(0);
    if (EqualIgnoringCase(item.substr(0, equals), name)) return amount;
    if (EqualIgnoringCase(item.substr(0, item.find(':')), name)) typed = typed.value_or(0) + amount;
  }
  return typed;
}

bool IsSacctColumn(std::string_view name) { return KindOf(name) != Kind::kOther; }

SacctColumns::SacctColumns(const Header& header) : separator_(header.separator) {
  for (const std::string& name : header.names) {
    kinds_.push_back(KindOf(name));
    if (kinds_.back() == Kind::kFreeText)
      first_free_text_ = std::min(first_free_text_, kinds_.size() - 1);
  }
}

bool SacctColumns::FitsExactly(std::span<const std::string_view> fields) const {
  return std::equal(kinds_.begin(), kinds_.end(), fields.begin(), fields.end(), Suits);
}

bool SacctColumns::Fit(std::vector<std::string_view>& fields) const {
  if (fields.size() == size()) return true;
  if (fields.size() < size() || fields.size() - size() > kMaxSurplusFields) return false;
  std::vector<bool> tried(size() * (fields.size() - size() + 1));
  std::vector<std::string_view> joined(size());
  if (!FitFrom(0, 0, fields, tried, joined)) return false;
  fields = std::move(joined);
  return true;
}

bool SacctColumns::FitFrom(size_t column, size_t field, std::span<const std::string_view> fields,
                           std::vector<bool>& tried, std::vector<std::string_view>& joined) const {
  const std::span<const std::string_view> rest = fields.subspan(field);
  if (column == size())
    return std::all_of(rest.begin(), rest.end(),
                       [](std::string_view extra) { return extra.empty(); });
  auto&& was_tried = tried[(field - column) * size() + column];
  if (was_tried) return false;
  was_tried = true;
  const Kind kind = kinds_[column];
  if (!Suits(kind, rest.front())) return false;
  const size_t most = rest.size() - (size() - column - 1);
  const size_t least = separator_ == ',' ? LeastParts(kind, rest.first(most)) : 1;
  const bool stretches = kind == Kind::kFreeText || (separator_ == ',' && kind == Kind::kList) ||
                         (separator_ == kAnyBlanks && kind == Kind::kState);
  for (size_t parts = least; parts <= (stretches ? most : least); ++parts) {
    joined[column] = Joined(rest.front(), rest[parts - 1]);
    if (FitFrom(column + 1, field + parts, fields, tried, joined)) return true;
  }
  return false;
}

}  // namespace batchloop
