#pragma once

#include <chrono>
#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "base/mutex.h"
#include "http/server.h"

namespace busway::rig {

/// A webhook's endpoint on loopback, which remembers every request. Thread-safe.
class Receiver {
 public:
  struct Arrival : http::Request {
    std::chrono::steady_clock::time_point time;

    [[nodiscard]] std::string event() const { return std::string(header("X-Olivares-Event")); }
  };
  /// An empty result holds the request unanswered.
  using Behaviour = std::function<std::optional<http::Response>(const http::Request&)>;

  explicit Receiver(int status = 200, const http::ServerSettings& settings = {"127.0.0.1:0"});
  Receiver(const Receiver&) = delete;
  Receiver& operator=(const Receiver&) = delete;
  ~Receiver() { server_.stop({}); }

  [[nodiscard]] std::string url() const { return server_.url() + "/hook"; }

  void behave(Behaviour behaviour);
  /// Answers with this status from now on, including the requests that it holds.
  void answer(int status);
  void hang();

  [[nodiscard]] std::vector<Arrival> arrivals() const;
  /// The ID of each arrival, in numeric order and including duplicates.
  [[nodiscard]] std::vector<std::string> events() const;
  [[nodiscard]] std::size_t count() const;
  [[nodiscard]] bool reaches(std::size_t wanted,
                             std::chrono::milliseconds timeout = std::chrono::seconds(30)) const;

 private:
  http::Server server_;
  mutable Mutex mutex_;
  Behaviour behaviour_ GUARDED_BY(mutex_);
  std::vector<Arrival> arrivals_ GUARDED_BY(mutex_);
  std::vector<http::Respond> held_ GUARDED_BY(mutex_);
};

}  // namespace busway::rig
