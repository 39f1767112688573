#pragma once

#include <memory>
#include <utility>

namespace batchloop {

// A value that copies share. While it has its default it takes no memory of its own, so it suits a
// large part of a record that most records do not use.
template <typename Value>
class SharedValue {
 public:
  SharedValue() = default;
  SharedValue(Value value)  // NOLINT(google-explicit-constructor): it stands for the value.
      : value_(value == kDefault ? nullptr : std::make_shared<const Value>(std::move(value))) {}

  bool is_default() const { return value_ == nullptr; }
  const Value& operator*() const { return value_ ? *value_ : kDefault; }
  const Value* operator->() const { return &**this; }
  bool operator==(const SharedValue& other) const {
    return value_ == other.value_ || **this == *other;
  }

 private:
  static inline const Value kDefault{};

  std::shared_ptr<const Value> value_;
};

}  // namespace batchloop
