// batchloop_native: an EmbeddedServer for Python. batchloop/native.py describes its functions.
//
// No function holds the GIL while it simulates, and each lets Python's signal handlers run every
// few milliseconds. If one of those raises, as that of Ctrl-C does, the function ends with its
// exception.

#define PY_SSIZE_T_CLEAN
#include <Python.h>
#include <unistd.h>

#include <clocale>
#include <future>
#include <thread>

#include "proto/wire/wire.h"
#include "server/embedded/embedded_server.h"
#include "simcore/base/out_of_memory.h"
#include "simcore/model/status.h"

namespace batchloop {

namespace {

using Clock = std::chrono::steady_clock;
using Payloads = EmbeddedServer::Payloads;

constexpr std::chrono::milliseconds kTimeBetweenSignalChecks(20);
constexpr const char* kServerCapsule = "batchloop_native.Server";
constexpr const char* kStreamCapsule = "batchloop_native.Stream";

PyObject* error_type = nullptr;

// It is never destroyed. Its worker processes end with this one, and a forked process must not end
// those of its parent.
struct Server {
  explicit Server(std::string program) : embedded(std::move(program)) {}

  EmbeddedServer embedded;
  const pid_t owner = getpid();
  std::atomic<int> calls_under_way = 0;
  std::atomic<bool> exiting = false;
};

struct Stream {
  Server& server;
  PlayStream episodes;
  std::atomic<bool> busy = false;
};

std::vector<Server*>& Servers() {
  static auto* const servers = new std::vector<Server*>;
  return *servers;
}

// Other threads may still be in calls, and would crash if exit() took the C++ library apart. A step
// stops at once. Loading may take long, so then the process ends without those destructors.
void StopCallsAtExit() {
  for (Server* server : Servers()) {
    server->exiting = true;
    if (server->owner != getpid() || server->calls_under_way == 0) continue;
    std::this_thread::sleep_for(2 * kTimeBetweenSignalChecks);
    if (server->calls_under_way == 0) continue;
    on_exit(
        [](int status, void* /*argument*/) {
          std::fflush(nullptr);
          _exit(status);
        },
        nullptr);
  }
}

absl::Status Interrupted() { return absl::CancelledError("the call has been interrupted"); }

// Runs `work` as the command would: in the C locale, whatever the program has chosen. An exception
// becomes an error.
template <typename Work>
auto Shielded(Server& server, Work work) -> decltype(work()) {
  static const locale_t plain = newlocale(LC_ALL_MASK, "C", nullptr);
  const locale_t chosen = uselocale(plain);
  ++server.calls_under_way;
  decltype(work()) result = Interrupted();
  try {
    if (!server.exiting) result = work();
  } catch (const std::bad_alloc&) {
    result = OutOfMemoryError();
  } catch (const std::exception& error) {
    result = absl::InternalError(error.what());
  }
  --server.calls_under_way;
  uselocale(chosen);
  return result;
}

// The time between two looks at Python's signals.
class Slice {
 public:
  bool over() const { return Clock::now() >= end_; }

 private:
  Clock::time_point end_ = Clock::now() + kTimeBetweenSignalChecks;
};

// Once the interpreter is ending, it ends any other thread that asks for the GIL. So that is never
// done from a destructor, or with a call under way.
template <typename Work>
auto WithoutGil(Work work) {
  PyThreadState* const thread = PyEval_SaveThread();
  auto result = work();
  PyEval_RestoreThread(thread);
  return result;
}

PyObject* Raise(const absl::Status& status) {
  PyObject* details =
      Py_BuildValue("(is)", static_cast<int>(status.code()), WireText(MessageOf(status)).c_str());
  if (details != nullptr) PyErr_SetObject(error_type, details);
  Py_XDECREF(details);
  return nullptr;
}

PyObject* BytesOf(const std::string& message) {
  return PyBytes_FromStringAndSize(message.data(), std::ssize(message));
}

// Null, with an exception, unless this process may use it.
Server* Usable(Server* server) {
  if (server == nullptr || server->owner == getpid()) return server;
  Raise(absl::UnavailableError(
      "the simulation belongs to the process that this one was forked from; make a new one here"));
  return nullptr;
}

Server* ServerIn(PyObject* capsule) {
  return Usable(static_cast<Server*>(PyCapsule_GetPointer(capsule, kServerCapsule)));
}

// Repeats `attempt` without the GIL until it ends within its slice of time. Signal handlers run
// between attempts, when no lock is held, so that a handler may itself use the simulation.
template <typename Attempt>
PyObject* InSlices(Server& server, Attempt attempt) {
  while (true) {
    const Slice slice;
    const auto deadline = [&] {
      return slice.over() ? absl::DeadlineExceededError("") : absl::OkStatus();
    };
    const absl::StatusOr<std::string> reply =
        WithoutGil([&] { return Shielded(server, [&] { return attempt(deadline); }); });
    if (reply.ok()) return BytesOf(*reply);
    if (!absl::IsDeadlineExceeded(reply.status())) return Raise(reply.status());
    if (PyErr_CheckSignals() != 0) return nullptr;
  }
}

PyObject* Open(PyObject* /*module*/, PyObject* arguments) {
  const char* program = nullptr;
  if (PyArg_ParseTuple(arguments, "y", &program) == 0) return nullptr;
  return PyCapsule_New(Servers().emplace_back(new Server(program)), kServerCapsule, nullptr);
}

// Loading cannot pause. So a call has a thread of its own, which is left to finish by itself if the
// caller is interrupted.
PyObject* Call(PyObject* /*module*/, PyObject* arguments) {
  PyObject* capsule = nullptr;
  const char* method = nullptr;
  PyObject* list = nullptr;
  if (PyArg_ParseTuple(arguments, "OsO!", &capsule, &method, &PyList_Type, &list) == 0)
    return nullptr;
  Server* server = ServerIn(capsule);
  if (server == nullptr) return nullptr;
  Payloads requests;
  for (Py_ssize_t i = 0; i < PyList_Size(list); ++i) {
    char* bytes = nullptr;
    Py_ssize_t size = 0;
    if (PyBytes_AsStringAndSize(PyList_GetItem(list, i), &bytes, &size) != 0) return nullptr;
    requests.emplace_back(bytes, size);
  }

  const auto abandoned = std::make_shared<std::atomic<bool>>(false);
  std::packaged_task task(
      [server, abandoned, name = std::string(method), messages = std::move(requests)]() mutable {
        const auto deadline = [&] {
          return *abandoned || server->exiting ? Interrupted() : absl::OkStatus();
        };
        return Shielded(*server,
                        [&] { return server->embedded.Call(name, std::move(messages), deadline); });
      });
  std::future<absl::StatusOr<Payloads>> outcome = task.get_future();
  std::thread(std::move(task)).detach();
  const auto wait = [&outcome] { return outcome.wait_for(kTimeBetweenSignalChecks); };
  while (WithoutGil(wait) != std::future_status::ready) {
    if (PyErr_CheckSignals() == 0) continue;
    *abandoned = true;
    return nullptr;
  }

  absl::StatusOr<Payloads> responses = outcome.get();
  if (!responses.ok()) return Raise(responses.status());
  PyObject* result = PyList_New(std::ssize(*responses));
  for (Py_ssize_t i = 0; result != nullptr && i < std::ssize(*responses); ++i) {
    PyObject* bytes = BytesOf(std::exchange((*responses)[i], {}));
    if (bytes == nullptr || PyList_SetItem(result, i, bytes) != 0) Py_CLEAR(result);
  }
  return result;
}

PyObject* Step(PyObject* /*module*/, PyObject* arguments) {
  PyObject* capsule = nullptr;
  const char* bytes = nullptr;
  Py_ssize_t size = 0;
  if (PyArg_ParseTuple(arguments, "Oy#", &capsule, &bytes, &size) == 0) return nullptr;
  Server* server = ServerIn(capsule);
  if (server == nullptr) return nullptr;
  const std::string_view request(bytes, size);
  return InSlices(*server,
                  [&](Deadline deadline) { return server->embedded.Step(request, deadline); });
}

PyObject* OpenStream(PyObject* /*module*/, PyObject* capsule) {
  Server* server = ServerIn(capsule);
  if (server == nullptr) return nullptr;
  return PyCapsule_New(new Stream{*server}, kStreamCapsule, [](PyObject* discarded) {
    auto* stream = static_cast<Stream*>(PyCapsule_GetPointer(discarded, kStreamCapsule));
    if (stream->server.owner == getpid()) delete stream;
  });
}

PyObject* Play(PyObject* /*module*/, PyObject* arguments) {
  PyObject* capsule = nullptr;
  const char* bytes = nullptr;
  Py_ssize_t size = 0;
  if (PyArg_ParseTuple(arguments, "Oy#", &capsule, &bytes, &size) == 0) return nullptr;
  auto* stream = static_cast<Stream*>(PyCapsule_GetPointer(capsule, kStreamCapsule));
  if (stream == nullptr || Usable(&stream->server) == nullptr) return nullptr;
  if (stream->busy.exchange(true))
    return Raise(absl::FailedPreconditionError("another call is stepping these episodes"));
  const std::string_view request(bytes, size);
  PyObject* reply = InSlices(stream->server, [&](Deadline deadline) {
    return stream->server.embedded.Play(stream->episodes, request, deadline);
  });
  stream->busy = false;
  return reply;
}

// No C++ exception may reach the interpreter.
template <PyCFunction function>
PyObject* Guarded(PyObject* module, PyObject* arguments) {
  try {
    return function(module, arguments);
  } catch (const std::bad_alloc&) {
    return PyErr_NoMemory();
  } catch (const std::exception& error) {
    return Raise(absl::ResourceExhaustedError(error.what()));
  }
}

}  // namespace

}  // namespace batchloop

// NOLINTNEXTLINE(readability-identifier-naming): Python looks for this name.
PyMODINIT_FUNC PyInit_batchloop_native() {
  using namespace batchloop;
  static PyMethodDef functions[] = {
      {"open", Guarded<Open>, METH_VARARGS}, {"call", Guarded<Call>, METH_VARARGS},
      {"step", Guarded<Step>, METH_VARARGS}, {"open_stream", Guarded<OpenStream>, METH_O},
      {"play", Guarded<Play>, METH_VARARGS}, {},
  };
  static PyModuleDef definition = {PyModuleDef_HEAD_INIT, "batchloop_native", nullptr, -1,
                                   functions};
  PyObject* module = PyModule_Create(&definition);
  if (module == nullptr) return nullptr;
  error_type = PyErr_NewException("batchloop_native.Error", nullptr, nullptr);
  if (PyModule_AddObjectRef(module, "Error", error_type) != 0) Py_CLEAR(module);
  Py_AtExit(StopCallsAtExit);
  return module;
}
