#pragma once

#include <memory>
#include <utility>

namespace batchloop {

// Owns an object of a class hierarchy, and copies it through its Clone(). A class with such members
// needs no copy constructor of its own, in which a new member could be forgotten.
template <typename Base>
class ClonePtr {
 public:
  ClonePtr() = default;
  explicit ClonePtr(std::unique_ptr<Base> object) : object_(std::move(object)) {}
  ClonePtr(const ClonePtr& other) : object_(other ? other->Clone() : nullptr) {}
  ClonePtr(ClonePtr&&) noexcept = default;
  ClonePtr& operator=(ClonePtr other) noexcept {
    object_ = std::move(other.object_);
    return *this;
  }

  explicit operator bool() const { return object_ != nullptr; }
  Base* operator->() { return object_.get(); }
  const Base* operator->() const { return object_.get(); }
  Base& operator*() { return *object_; }
  const Base& operator*() const { return *object_; }

 private:
  std::unique_ptr<Base> object_;
};

}  // namespace batchloop
