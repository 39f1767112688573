#include "server/service/access.h"

#include "clients/cpp/client.h"
#include "tests/support/matchers.h"
#include "tests/support/process.h"
#include "tests/support/scenarios.h"
#include "tests/support/service.h"

namespace batchloop {
namespace {

constexpr const char* kToken = "0123456789abcdef";

class AccessControl : public ::testing::Test {
 protected:
  void SetUp() override {
    if (!HasTool("openssl")) GTEST_SKIP() << "openssl is not installed";
    ASSERT_EQ(RunCommand({"openssl", "req", "-x509", "-newkey", "ec", "-pkeyopt",
                          "ec_paramgen_curve:P-256", "-nodes", "-subj", "/CN=batchloop", "-addext",
                          "subjectAltName=IP:127.0.0.1", "-keyout", folder_ / "key", "-out",
                          folder_ / "cert"})
                  .status,
              0);
  }

  TempDir folder_;
  const Words tls_ = {"--tls-cert", folder_ / "cert", "--tls-key", folder_ / "key"};
  const Words token_ = {"--token-file", folder_.Write("token", std::string(kToken) + "\r\n")};
};

TEST_F(AccessControl, NeedsTlsAndTheRightToken) {
  const ServerProcess server(Words{"--listen", "127.0.0.1:0"} + tls_ + token_);
  const auto list = [&](const ClientOptions& options) {
    return Must(Client::Connect(server.address(), options)).List();
  };
  EXPECT_FAILS(list({.token = kToken}), kUnavailable, "");
  for (const std::string& wrong :
       Words{"", "0123456789abcdeg", "0123456789abcde", std::string(kToken) + kToken}) {
    EXPECT_FAILS(list({.authority_file = folder_ / "cert", .token = wrong}), kUnauthenticated,
                 "token");
  }
  const Outcome run = RunBatchloop(
      Words{"run", "--nodes", "8", "--workload", folder_.Write("log", BusyLog(5, 8)), "--out",
            folder_ / "out", "--server", server.address(), "--tls-ca", folder_ / "cert"} +
      token_);
  EXPECT_EQ(run.status, 0) << run.err;
}

TEST_F(AccessControl, EveryMethodChecksTheToken) {
  if (!HasTool("grpcurl")) GTEST_SKIP() << "grpcurl is not installed";
  const ServerProcess server(Words{"--listen", "127.0.0.1:0"} + token_);
  const auto* service = v1::StepRequest::descriptor()->file()->service(0);
  for (int i = 0; i < service->method_count(); ++i) {
    const std::string method = service->method(i)->full_name();
    EXPECT_THAT(RunCommand({"grpcurl", "-plaintext", "-d", "{}", server.address(), method}).err,
                HasSubstr("Unauthenticated"))
        << method;
  }
}

// Neither of these opens a socket.
TEST_F(AccessControl, AnAddressForOtherMachinesIsNotLeftOpenByMistake) {
  const Address anywhere = Must(Address::Parse("0.0.0.0:1"));
  const AccessOptions full{folder_ / "cert", folder_ / "key", folder_ / "token"};
  EXPECT_BAD_INPUT(Access::For(anywhere, {}), "--insecure");
  EXPECT_BAD_INPUT(Access::For(anywhere, {full.certificate_file, full.key_file}), "--token-file");
  EXPECT_BAD_INPUT(Access::For(anywhere, {.token_file = full.token_file}), "--tls-cert");
  EXPECT_BAD_INPUT(
      Access::For(anywhere, {full.certificate_file, full.key_file, folder_.Write("short", "abc")}),
      "16 to");
  EXPECT_OK(Access::For(anywhere, full));
  EXPECT_OK(Access::For(anywhere, {.insecure = true}));
  EXPECT_BAD_INPUT(Client::Connect("0.0.0.0:1", {.token = kToken}), "in the clear");
}

}  // namespace
}  // namespace batchloop
