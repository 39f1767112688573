#include "clients/bridges/common/peer.h"

#include "simcore/formats/text/spelling.h"
#include "simcore/model/status.h"

#ifdef BATCHLOOP_HAS_ZEROMQ
#include <unistd.h>
#include <zmq.h>

#include <array>
#include <chrono>
#include <cstring>
#endif

namespace batchloop {

#ifdef BATCHLOOP_HAS_ZEROMQ

namespace {

constexpr int kPollMilliseconds = 100;
constexpr int kPollsBeforeNote = 5;
// The scheduler's last reply can arrive after the news that it has gone.
constexpr int kPollsAfterLoss = 3;
constexpr int kLingerMilliseconds = 1000;
constexpr int kDeepestReply = 64;
constexpr const char* kMonitorUrl = "inproc://monitor";

class Message {
 public:
  Message() { zmq_msg_init(&message_); }
  Message(const Message&) = delete;
  Message& operator=(const Message&) = delete;
  ~Message() { zmq_msg_close(&message_); }

  bool Receive(void* socket) { return zmq_msg_recv(&message_, socket, ZMQ_DONTWAIT) >= 0; }
  std::string_view bytes() {
    return {static_cast<const char*>(zmq_msg_data(&message_)), zmq_msg_size(&message_)};
  }

 private:
  zmq_msg_t message_{};
};

class ZmqPeer final : public Peer {
 public:
  ZmqPeer(Kind kind, std::string url, const BridgeContext& context)
      : kind_(kind),
        url_(std::move(url)),
        context_(context),
        library_(zmq_ctx_new()),
        socket_(zmq_socket(library_, kind == Kind::kBatsim ? ZMQ_REQ : ZMQ_PAIR)),
        monitor_(zmq_socket(library_, ZMQ_PAIR)) {}
  ZmqPeer(const ZmqPeer&) = delete;
  ZmqPeer& operator=(const ZmqPeer&) = delete;

  ~ZmqPeer() override {
    zmq_socket_monitor(socket_, nullptr, 0);
    Set(ZMQ_LINGER, connected_ && !lost_ ? kLingerMilliseconds : 0);
    zmq_close(monitor_);
    zmq_close(socket_);
    zmq_ctx_term(library_);
    if (bound_ && url_.starts_with("ipc://")) unlink(url_.c_str() + std::strlen("ipc://"));
  }

  absl::Status Open() {
    Set(ZMQ_MAXMSGSIZE, static_cast<int64_t>(context_.limits.input_bytes));
    zmq_socket_monitor(socket_, kMonitorUrl,
                       ZMQ_EVENT_HANDSHAKE_SUCCEEDED | ZMQ_EVENT_DISCONNECTED);
    zmq_connect(monitor_, kMonitorUrl);
    const bool binds = kind_ == Kind::kElastiSim;
    if ((binds ? zmq_bind : zmq_connect)(socket_, url_.c_str()) == 0) {
      bound_ = binds;
      return absl::OkStatus();
    }
    return BadInput(
        "cannot {} {}: {}; expected an address such as tcp://127.0.0.1:28000 or ipc://PATH",
        binds ? "listen on" : "connect to", Quoted(url_), zmq_strerror(zmq_errno()));
  }

  absl::Status Send(const Json& message) override {
    const std::string text = message.dump(-1, ' ', false, Json::error_handler_t::replace);
    while (zmq_send(socket_, text.data(), text.size(), ZMQ_DONTWAIT) < 0)
      RETURN_IF_ERROR(Await(ZMQ_POLLOUT));
    return absl::OkStatus();
  }

  absl::StatusOr<Json> Receive() override {
    Message message;
    do {
      RETURN_IF_ERROR(Await(ZMQ_POLLIN));
    } while (!message.Receive(socket_));
    connected_ = true;
    bool too_deep = false;
    Json reply = Json::parse(
        message.bytes(),
        [&too_deep](int depth, Json::parse_event_t, Json&) {
          return !(too_deep |= depth > kDeepestReply);
        },
        false);
    if (reply.is_object() && !too_deep) return reply;
    return absl::FailedPreconditionError(
        fmt::format("expected a JSON object of at most {} levels from the scheduler, found {}",
                    kDeepestReply, Quoted(message.bytes())));
  }

 private:
  template <typename Value>
  void Set(int option, Value value) {
    zmq_setsockopt(socket_, option, &value, sizeof(value));
  }

  void FollowConnection() {
    for (Message event, address; event.Receive(monitor_) && address.Receive(monitor_);) {
      uint16_t kind = 0;
      std::memcpy(&kind, event.bytes().data(), sizeof(kind));
      if (kind == ZMQ_EVENT_DISCONNECTED) {
        lost_ |= connected_;
      } else {
        connected_ = true;
      }
    }
  }

  absl::Status Await(int16_t events) {
    for (int polls = 1, polls_since_loss = 0; polls_since_loss < kPollsAfterLoss; ++polls) {
      zmq_pollitem_t item{socket_, 0, events, 0};
      if (zmq_poll(&item, 1, kPollMilliseconds) > 0) return absl::OkStatus();
      RETURN_IF_ERROR(context_.check_interrupt());
      FollowConnection();
      polls_since_loss += lost_ ? 1 : 0;
      if (polls == kPollsBeforeNote && !connected_) {
        context_.note(kind_ == Kind::kBatsim ? "waiting for a Batsim scheduler to listen on " + url_
                                             : "waiting for an ElastiSim scheduler to connect to " +
                                                   url_ + "; for a built-in one, give --policy");
      }
    }
    return absl::UnavailableError("the scheduler at " + url_ + " has disconnected");
  }

  Kind kind_;
  std::string url_;
  const BridgeContext& context_;
  void* library_;
  void* socket_;
  void* monitor_;
  bool bound_ = false;
  bool connected_ = false;
  bool lost_ = false;
};

}  // namespace

absl::StatusOr<std::unique_ptr<Peer>> Peer::Open(Kind kind, const std::string& url,
                                                 const BridgeContext& context) {
  auto peer = std::make_unique<ZmqPeer>(kind, url, context);
  RETURN_IF_ERROR(peer->Open());
  return peer;
}

#else

absl::StatusOr<std::unique_ptr<Peer>> Peer::Open(Kind /*kind*/, const std::string& /*url*/,
                                                 const BridgeContext& /*context*/) {
  return BadInput(
      "this build has no ZeroMQ for another program's scheduler; give --policy, or install libzmq "
      "and build again");
}

#endif

}  // namespace batchloop
