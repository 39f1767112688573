#include "simcore/formats/json_reader.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <nlohmann/json.hpp>

#include "absl/strings/numbers.h"
#include "simcore/formats/spelling.h"
#include "simcore/model/limits.h"
#include "simcore/model/status.h"

namespace batchloop {

namespace {

constexpr size_t kMostWarnings = 50;

bool NestsDeeperThan(const nlohmann::json& value, int levels) {
  if (!value.is_structured()) return false;
  return levels == 0 || std::any_of(value.begin(), value.end(), [levels](const auto& inner) {
           return NestsDeeperThan(inner, levels - 1);
         });
}

// The library's message, less its own numbering and position.
std::string_view ReasonIn(std::string_view message) {
  const size_t after_position = message.find(" - ");
  if (after_position != std::string_view::npos) return message.substr(after_position + 3, 200);
  return message.substr(message.find("] ") + 2, 200);
}

}  // namespace

bool Findings::WantsWarning(std::string_view topic) {
  return topics_.size() < kMostWarnings && topics_.emplace(std::string(topic)).second;
}

JsonDocument::JsonDocument(const InputFile& file, Findings& findings)
    : file_(file.name), findings_(findings) {
  const std::string& text = file.content;
  try {
    root_ = std::make_unique<nlohmann::json>(
        nlohmann::json::parse(text, nullptr, /*allow_exceptions=*/true, /*ignore_comments=*/true));
  } catch (const nlohmann::json::parse_error& error) {
    const auto end = text.begin() + std::min(error.byte > 0 ? error.byte - 1 : 0, text.size());
    findings.Fail(BadInput("{}:{}: expected JSON: {}", file_,
                           1 + std::count(text.begin(), end, '\n'), ReasonIn(error.what())));
  } catch (const nlohmann::json::exception& error) {
    findings.Fail(BadInput("{}: expected JSON: {}", file_, ReasonIn(error.what())));
  }
}

JsonDocument::~JsonDocument() = default;

bool JsonValue::present() const { return value_ != nullptr && !value_->is_null(); }
bool JsonValue::is_array() const { return value_ != nullptr && value_->is_array(); }
bool JsonValue::is_object() const { return value_ != nullptr && value_->is_object(); }
bool JsonValue::is_string() const { return value_ != nullptr && value_->is_string(); }
bool JsonValue::is_number() const { return value_ != nullptr && value_->is_number(); }
size_t JsonValue::size() const { return value_ != nullptr ? value_->size() : 0; }
Findings& JsonValue::findings() const { return document_->findings_; }

JsonValue JsonValue::operator[](std::string_view key) const& {
  const nlohmann::json* found = nullptr;
  if (is_object()) {
    for (const auto& [name, member] : value_->get_ref<const nlohmann::json::object_t&>()) {
      if (!EqualIgnoringCase(name, key)) continue;
      if (found != nullptr) Fail(fmt::format("the key \"{}\" is there in two spellings", key));
      found = &member;
    }
  }
  return {*document_, found, this, key, 0};
}

void JsonValue::ExpectKeys(std::span<const std::string_view> known) const {
  ForEachMember([&](const std::string& key, const JsonValue& /*member*/) {
    const auto is_key = [&key](std::string_view name) { return EqualIgnoringCase(key, name); };
    if (std::any_of(known.begin(), known.end(), is_key) ||
        !findings().WantsWarning(fmt::format("{} {}", known.back(), key))) {
      return;
    }
    findings().Warn(fmt::format("{}: unknown key {} is ignored; the nearest known key is \"{}\"",
                                Where(), Quoted(key), Nearest(key, known)));
  });
}

void JsonValue::ForEachElement(absl::FunctionRef<void(const JsonValue&)> visit) const {
  if (!is_array()) return Expected("a list");
  for (size_t i = 0; i < value_->size() && !findings().failed(); ++i) {
    visit({*document_, &(*value_)[i], this, {}, i});
  }
}

void JsonValue::ForEachMember(
    absl::FunctionRef<void(const std::string&, const JsonValue&)> visit) const {
  if (!is_object()) return Expected("an object");
  for (const auto& [key, member] : value_->get_ref<const nlohmann::json::object_t&>()) {
    visit(key, {*document_, &member, this, key, 0});
  }
}

std::string JsonValue::Text(std::optional<std::string_view> fallback) const {
  if (is_string()) return value_->get<std::string>();
  if (present() || !fallback) Expected("a string");
  return std::string(fallback.value_or(""));
}

bool JsonValue::Flag(bool fallback) const {
  if (!present()) return fallback;
  if (value_->is_boolean()) return value_->get<bool>();
  bool flag = fallback;
  if (value_->is_structured() || !absl::SimpleAtob(AsWritten(), &flag)) Expected("true or false");
  return flag;
}

std::optional<double> JsonValue::NumberIfAny() const {
  if (is_number()) return value_->get<double>();
  double number = 0;
  if (is_string() && absl::SimpleAtod(value_->get_ref<const std::string&>(), &number) &&
      std::isfinite(number)) {
    return number;
  }
  return std::nullopt;
}

double JsonValue::Number(double least, double most, std::optional<double> fallback) const {
  if (!present() && fallback) return *fallback;
  const std::optional<double> number = NumberIfAny();
  if (number && *number >= least && *number <= most) return *number;
  Expected(std::isinf(most) ? fmt::format("a number of at least {}", least)
                            : fmt::format("a number from {} to {:g}", least, most));
  return least;
}

uint32_t JsonValue::Count(uint32_t least, uint32_t most, std::optional<uint32_t> fallback) const {
  if (!present() && fallback) return *fallback;
  const std::optional<double> number = NumberIfAny();
  if (number && *number >= least && *number <= most && *number == std::floor(*number)) {
    return static_cast<uint32_t>(*number);
  }
  Expected(fmt::format("a whole number from {} to {}", least, most));
  return least;
}

std::string JsonValue::AsWritten() const {
  if (is_string()) return value_->get<std::string>();
  if (value_ == nullptr) return "";
  const uint32_t most = findings().limits().nesting;
  if (!NestsDeeperThan(*value_, static_cast<int>(most))) return value_->dump();
  Fail(PastLimit("nested", "{} levels (--max-nesting)", most));
  return "";
}

size_t JsonValue::Choice(std::span<const std::string_view> names) const {
  for (size_t i = 0; is_string() && i < names.size(); ++i) {
    if (EqualIgnoringCase(value_->get_ref<const std::string&>(), names[i])) return i;
  }
  Expected(fmt::format("one of {}", fmt::join(names, ", ")));
  return 0;
}

std::string JsonValue::Path() const {
  if (parent_ == nullptr) return "";
  const std::string outer = parent_->Path();
  if (key_.data() == nullptr) return fmt::format("{}[{}]", outer, index_);
  return fmt::format("{}{}{}", outer, outer.empty() ? "" : ".", key_.substr(0, 100));
}

std::string JsonValue::Where() const {
  return parent_ == nullptr ? document_->file_ : document_->file_ + ": " + Path();
}

std::string JsonValue::Dump() const {
  const uint32_t most = findings().limits().nesting;
  if (!NestsDeeperThan(*value_, static_cast<int>(2 * most) + 8)) return value_->dump();
  Fail(PastLimit("nested", "{} levels (--max-nesting)", most));
  return "";
}

void JsonValue::Fail(const absl::Status& problem) const {
  if (!findings().failed()) findings().Fail(Within(Where(), problem));
}

void JsonValue::Fail(std::string_view problem) const {
  if (!findings().failed()) findings().Fail(BadInput("{}: {}", Where(), problem));
}

void JsonValue::Expected(std::string_view what) const {
  if (findings().failed()) return;
  std::string found = "nothing";
  if (is_array() || is_object()) {
    found = is_array() ? "a list" : "an object";
  } else if (value_ != nullptr) {
    found = is_string() ? Quoted(AsWritten()) : AsWritten();
  }
  Fail(fmt::format("expected {}, found {}", what, found));
}

}  // namespace batchloop
