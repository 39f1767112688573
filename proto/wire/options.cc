#include "simcore/model/options.h"

#include <absl/strings/ascii.h>
#include <absl/strings/str_replace.h>
#include <absl/strings/strip.h>

#include <cstdlib>

#include "proto/wire/declared_field.h"
#include "proto/wire/parts.h"
#include "proto/wire/wire.h"
#include "simcore/model/status.h"

namespace batchloop {

namespace {

// The protocol's value for a word of an option::Choice. The empty word is "unspecified".
template <typename WireEnum>
WireEnum ValueOfWord(const std::string& word) {
  if (word.empty()) return WireEnum{};
  const auto& values = *google::protobuf::GetEnumDescriptor<WireEnum>();
  const std::string prefix(absl::StripSuffix(values.value(0)->name(), "UNSPECIFIED"));
  const auto* value = values.FindValueByName(
      prefix + absl::StrReplaceAll(absl::AsciiStrToUpper(word), {{"-", "_"}}));
  if (value == nullptr) std::abort();  // options.h has a word that scenario.proto lacks
  return static_cast<WireEnum>(value->number());
}

template <typename WireEnum, typename Enum>
WireEnum WriteChoice(const option::Choice& form, Enum value) {
  return ValueOfWord<WireEnum>(form.Words().at(Raw(value)));
}

// Each of these reads one option from its field, by the option's form.
template <typename Form, typename Field, typename Value>
absl::Status ReadOption(const char* /*name*/, const Form& /*form*/, const Field& field,
                        Value& member) {
  AssignFromWire(field, member);
  return absl::OkStatus();
}

absl::Status ReadOption(const char* /*name*/, const option::LinkShare& /*form*/,
                        const v1::LinkShares& field, LinkShares& member) {
  member = FromWire(field);
  return absl::OkStatus();
}

template <typename WireEnum, typename Enum>
absl::Status ReadOption(const char* name, const option::Choice& form, const WireEnum& field,
                        Enum& member) {
  if (field == WireEnum{}) return absl::OkStatus();
  const std::vector<std::string> words = form.Words();
  for (size_t i = 0; i < words.size(); ++i) {
    if (ValueOfWord<WireEnum>(words[i]) != field) continue;
    member = static_cast<Enum>(i);
    return absl::OkStatus();
  }
  // A newer client may send a value that this server would otherwise take for the default.
  return BadInput("{}: expected one of the values in scenario.proto, found {}", name,
                  static_cast<int>(field));
}

// These work on the variables `options` and `in` or `out`. A part gives those names to its own
// struct and message. NOLINTBEGIN(bugprone-macro-parentheses): the arguments are types and names.
#define WRITE_OPTION(Type, name, default_value, form, ...)                            \
  [](const auto& value, auto& message) {                                              \
    if constexpr (std::is_enum_v<std::remove_cvref_t<decltype(value)>>) {             \
      message.set_##name(WriteChoice<decltype(message.name())>(option::form, value)); \
    } else if constexpr (requires { ToWire(value, *message.mutable_##name()); }) {    \
      if (value != std::remove_cvref_t<decltype(value)>{})                            \
        ToWire(value, *message.mutable_##name());                                     \
    } else {                                                                          \
      BATCHLOOP_SET_FIELD(message, name, value)                                       \
    }                                                                                 \
  }(options.name, out);

// A part whose options all have their defaults is left out.
#define WRITE_PART(Type, name, LIST)                     \
  if (const Type& part = options.name; part != Type{}) { \
    auto& part_out = *out.mutable_##name();              \
    const Type& options = part;                          \
    auto& out = part_out;                                \
    LIST(WRITE_OPTION)                                   \
  }

#define READ_OPTION(Type, name, default_value, form, ...)                                \
  [&status](const auto& message, Type& member) {                                         \
    BATCHLOOP_FIND_FIELD(message, name, default_value);                                  \
    if (present) status.Update(ReadOption(#name, option::form, message.name(), member)); \
  }(in, options.name);

#define READ_PART(Type, name, LIST)  \
  {                                  \
    const auto& part_in = in.name(); \
    Type& part = options.name;       \
    const auto& in = part_in;        \
    Type& options = part;            \
    LIST(READ_OPTION)                \
  }
// NOLINTEND(bugprone-macro-parentheses)

}  // namespace

void ToWire(const Window& window, v1::Window& out) {
  out.set_first_job(window.first_job);
  out.set_num_jobs(window.num_jobs);
}

Episode EpisodeOf(const v1::Scenario& scenario) {
  return {{scenario.window().first_job(), scenario.window().num_jobs()}, scenario.seed()};
}

void ToWire(const ScenarioSpec& spec, v1::Scenario& out) {
  const ScenarioSpec& options = spec;
  BATCHLOOP_SCENARIO_OPTIONS(WRITE_OPTION, WRITE_PART, /*no episode*/)
  out.set_seed(spec.episode.seed);
  if (spec.episode.window != Window{}) ToWire(spec.episode.window, *out.mutable_window());
}

absl::StatusOr<ScenarioSpec> FromWire(const v1::Scenario& scenario) {
  const v1::Scenario& in = scenario;
  ScenarioSpec options{.episode = EpisodeOf(scenario)};
  absl::Status status;
  BATCHLOOP_SCENARIO_OPTIONS(READ_OPTION, READ_PART, /*no episode*/)
  RETURN_IF_ERROR(status);
  return options;
}

}  // namespace batchloop
