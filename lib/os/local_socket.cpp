// This file has both ends of a local socket. The serving thread never waits for one client, so a
// client that stops halfway holds up no other.
#include "os/local_socket.hpp"

#include "base/error.hpp"
#include "os/clock.hpp"
#include "os/process.hpp"

#include <poll.h>
#include <sys/random.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

#include <cerrno>
#include <cstdio>

namespace gov {
namespace {

// A forked child has no thread to answer with. If it kept the socket, clients of a parent that has
// ended would wait there in vain.
std::atomic<int> listening_socket{-1};

void stop_listening() { const Descriptor closed(listening_socket.exchange(-1)); }

struct SocketAddress {
  // The path starts with a null byte, which makes it abstract.
  explicit SocketAddress(const SocketName &name) {
    char *end = std::copy_n("\0gov-", 5, address.sun_path);
    for (const uint8_t byte : name)
      end += std::snprintf(end, 3, "%02x", byte);
    size = static_cast<socklen_t>(end - reinterpret_cast<char *>(&address));
  }
  [[nodiscard]] const sockaddr *get() const { return reinterpret_cast<const sockaddr *>(&address); }

  sockaddr_un address{AF_UNIX, {}};
  socklen_t size;
};

Descriptor make_socket() {
  Descriptor made(socket(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC | SOCK_NONBLOCK, 0));
  if (!made)
    fail_system(GOV_ERROR_OUT_OF_HOST_MEMORY, "making a socket (see ulimit -n)");
  return made;
}

bool is_same_user(const Descriptor &connection) {
  ucred peer{};
  socklen_t size = sizeof peer;
  return getsockopt(connection.get(), SOL_SOCKET, SO_PEERCRED, &peer, &size) == 0 &&
         peer.uid == geteuid();
}

// An accept fails while the process has no descriptor to spare. The client then stays in the queue.
Descriptor accept_client() {
  Descriptor client(accept4(listening_socket, nullptr, nullptr, SOCK_CLOEXEC | SOCK_NONBLOCK));
  if (!client)
    sleep_ns(policy::accept_retry_ns);
  return client && is_same_user(client) ? std::move(client) : Descriptor();
}

[[noreturn]] void *serve_clients(void *answer) {
  std::array<Descriptor, policy::most_socket_clients> clients;
  std::array<pollfd, policy::most_socket_clients + 1> watched{};
  for (;;) {
    Descriptor *vacancy = nullptr;
    for (size_t index = 0; index < clients.size(); ++index) {
      watched[index] = {clients[index].get(), POLLIN, 0};
      vacancy = clients[index] ? vacancy : &clients[index];
    }
    watched.back() = {vacancy ? listening_socket.load() : -1, POLLIN, 0};
    if (poll(watched.data(), watched.size(), -1) < 0)
      sleep_ns(policy::accept_retry_ns);
    const process::BackgroundScope working;
    for (size_t index = 0; index < clients.size(); ++index) {
      if (watched[index].revents != 0) {
        const Descriptor client = std::move(clients[index]);
        reinterpret_cast<void (*)(int)>(answer)(client.get());
      }
    }
    if (vacancy && watched.back().revents != 0)
      *vacancy = accept_client();
  }
}

[[noreturn]] void fail_no_answer(uint64_t timeout_ns) {
  fail(GOV_ERROR_TIMEOUT,
       "it did not answer within %" PRIu64 " ms; it is stopped, or has no descriptor to spare",
       timeout_ns / 1'000'000);
}

} // namespace

SocketName serve_local_socket(void (*answer)(int connection)) {
  SocketName name{};
  if (getrandom(name.data(), name.size(), 0) != std::ssize(name))
    fail_system(GOV_ERROR_UNSUPPORTED, "drawing a random name for a socket");
  if (pthread_atfork(nullptr, nullptr, stop_listening) != 0)
    fail(GOV_ERROR_OUT_OF_HOST_MEMORY, "no host memory for a fork handler");
  listening_socket = make_socket().release();
  AtScopeEnd undo(stop_listening);
  const SocketAddress address(name);
  if (bind(listening_socket.load(), address.get(), address.size) != 0 ||
      listen(listening_socket, SOMAXCONN) != 0)
    fail_system(GOV_ERROR_UNSUPPORTED, "listening on an abstract Unix socket");
  pthread_detach(
      process::start_thread("gov-share", serve_clients, reinterpret_cast<void *>(answer)));
  undo.dismiss();
  return name;
}

std::optional<Descriptor> ask_local_socket(const SocketName &name, const void *question,
                                           size_t size, uint64_t timeout_ns) {
  const uint64_t end_ns = now_ns() + timeout_ns;
  Descriptor connection = make_socket();
  const SocketAddress address(name);
  for (Deadline deadline(timeout_ns);
       connect(connection.get(), address.get(), address.size) != 0;) {
    if (errno == ECONNREFUSED)
      return std::nullopt;
    if (errno != EAGAIN)
      fail_system(GOV_ERROR_UNSUPPORTED, "connecting to its socket");
    if (!deadline.pause())
      fail_no_answer(timeout_ns);
  }
  if (!is_same_user(connection))
    fail(GOV_ERROR_UNSUPPORTED, "it belongs to another user");
  if (send(connection.get(), question, size, MSG_NOSIGNAL) < 0 && errno != EPIPE &&
      errno != ECONNRESET)
    fail_system(GOV_ERROR_OUT_OF_HOST_MEMORY, "writing to its socket");
  // A signal ends a poll early.
  for (uint64_t left_ns = 0; (left_ns = excess(end_ns, now_ns())) != 0;) {
    pollfd watched{connection.get(), POLLIN, 0};
    if (poll(&watched, 1, static_cast<int>(left_ns / 1'000'000 + 1)) > 0)
      return connection;
  }
  fail_no_answer(timeout_ns);
}

} // namespace gov
