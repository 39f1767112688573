#include "simcore/formats/text/digester.h"

#include <fmt/format.h>
#include <fmt/ranges.h>
#include <openssl/evp.h>

#include <array>
#include <new>
#include <utility>

namespace batchloop {

Digester::Digester(std::string path)
    : digest_{.path = std::move(path)}, context_(EVP_MD_CTX_new(), EVP_MD_CTX_free) {
  // Every OpenSSL has SHA-256, so only memory can be lacking.
  if (!context_ || EVP_DigestInit_ex(context_.get(), EVP_sha256(), nullptr) != 1)
    throw std::bad_alloc();
}

void Digester::Add(std::string_view piece) {
  digest_.bytes += piece.size();
  EVP_DigestUpdate(context_.get(), piece.data(), piece.size());
}

InputDigest Digester::Finish() {
  std::array<unsigned char, 32> hash{};
  EVP_DigestFinal_ex(context_.get(), hash.data(), nullptr);
  digest_.sha256 = fmt::format("{:02x}", fmt::join(hash, ""));
  return std::move(digest_);
}

}  // namespace batchloop
