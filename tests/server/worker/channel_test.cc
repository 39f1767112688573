#include "server/worker/channel.h"

#include <sys/socket.h>

#include <memory>
#include <thread>

#include "batchloop/v1/scenario.pb.h"
#include "tests/support/matchers.h"

namespace batchloop {
namespace {

class WorkerChannel : public ::testing::Test {
 protected:
  void SetUp() override {
    int sockets[2];
    ASSERT_EQ(socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, sockets), 0);
    sender_ = std::make_unique<Channel>(sockets[0]);
    receiver_ = std::make_unique<Channel>(sockets[1]);
  }

  bool Send(size_t bytes) {
    v1::FileChunk chunk;
    chunk.set_data(std::string(bytes, 'x'));
    return sender_->Send(chunk);
  }

  std::unique_ptr<Channel> sender_;
  std::unique_ptr<Channel> receiver_;
};

TEST_F(WorkerChannel, MessagesOfAnySizeArriveWholeAndInOrder) {
  const std::vector<size_t> sizes = {3, 0, 5'000'000, 1};
  std::thread sending([&] {
    for (const size_t size : sizes) EXPECT_TRUE(Send(size));
    sender_.reset();
  });
  std::vector<size_t> received;
  for (v1::FileChunk chunk; receiver_->Receive(chunk);) received.push_back(chunk.data().size());
  sending.join();
  EXPECT_EQ(received, sizes);
}

TEST_F(WorkerChannel, SendingToAnEndThatIsGoneFailsWithoutASignal) {
  receiver_.reset();
  EXPECT_FALSE(Send(1));
}

}  // namespace
}  // namespace batchloop
