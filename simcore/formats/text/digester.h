#pragma once

#include <memory>
#include <string_view>

#include "simcore/model/input_digest.h"

struct evp_md_ctx_st;

namespace batchloop {

// Works out the digest of a file that comes in pieces.
class Digester {
 public:
  explicit Digester(std::string path);

  void Add(std::string_view piece);
  // The last call.
  InputDigest Finish();

 private:
  InputDigest digest_;
  std::unique_ptr<evp_md_ctx_st, void (*)(evp_md_ctx_st*)> context_;
};

}  // namespace batchloop
