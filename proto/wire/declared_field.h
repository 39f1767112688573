#pragma once

#include <cstddef>
#include <string>
#include <type_traits>
#include <vector>

#include "proto/wire/wire.h"

// Moves a value between a declared member (an option, or a scheduler field of a job) and the
// protocol's field of the same name. The macros use the generated accessors, so a field that is
// missing or has another type fails to build. Use them in a template whose parameter is the
// message's type: only there does `if constexpr` leave out the accessors that a field lacks.
namespace batchloop {

// Whether a declared default is what an absent field reads as.
constexpr bool IsZero(double value) { return value == 0; }
template <typename Enum>
requires std::is_enum_v<Enum>
constexpr bool IsZero(Enum value) { return value == Enum{}; }
template <size_t kSize>
constexpr bool IsZero(const char (&/*text*/)[kSize]) {
  return kSize == 1;
}

template <typename Value>
requires std::is_arithmetic_v<Value> Value WireValue(Value value) { return value; }
inline std::string WireValue(const std::string& text) { return WireText(text); }

// The type of `member` must be exactly that of the field, so that no value is narrowed.
template <typename Value>
void AssignFromWire(const Value& field, Value& member) {
  member = field;
}
inline void AssignFromWire(const google::protobuf::RepeatedPtrField<std::string>& field,
                           std::vector<std::string>& member) {
  member.assign(field.begin(), field.end());
}

}  // namespace batchloop

// NOLINTBEGIN(bugprone-macro-parentheses): the arguments are names.

// Sets the field `name` of `message` to a number, a text or a list of texts.
#define BATCHLOOP_SET_FIELD(message, name, value)                             \
  if constexpr (requires { message.name##_size(); }) {                        \
    for (const auto& element : value) message.add_##name(WireValue(element)); \
  } else {                                                                    \
    message.set_##name(WireValue(value));                                     \
  }

// Defines `present`: whether `message` states its field `name`. If not, the default holds.
#define BATCHLOOP_FIND_FIELD(message, name, default_value)                          \
  bool present = true;                                                              \
  if constexpr (requires { message.has_##name(); }) present = message.has_##name(); \
  static_assert(                                                                    \
      IsZero(default_value) || requires { message.has_##name(); },                  \
      "the field " #name " must be `optional`, since its default is not zero")

// NOLINTEND(bugprone-macro-parentheses)
