#pragma once

#include <array>
#include <chrono>
#include <functional>
#include <memory>
#include <mutex>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include <busway/service.h>

#include "service/webhooks/address_guard.h"

namespace busway::service {

struct Outcome {
  /// 0 when there was no answer.
  int status = 0;
  /// Why there was none.
  std::string error{};
  /// The address guard refused every address.
  bool blocked = false;
  /// A connection that was kept from an earlier attempt closed before any byte of an answer. The
  /// receiver may just have closed it for being idle.
  bool reused_connection_closed = false;
  std::chrono::milliseconds retry_after{};
  std::chrono::microseconds took{};

  [[nodiscard]] bool succeeded() const { return status >= 200 && status < 300; }
};

struct Post {
  std::string url;
  /// Each is "name: value".
  std::vector<std::string> headers{};
  std::string body{};
  bool needs_new_connection = false;
  /// Called on one of the sender's threads, unless that is stopped first.
  std::function<void(const Outcome&)> done{};
};

/// Which sources should keep to one post at a time, because the node has so many under way.
enum class Restraint : std::uint8_t { none, slow_ones, all };

/// Makes each post at the moment that it can be sent.
class PostSource {
 public:
  virtual ~PostSource() = default;
  /// Called on the sender's threads: after an offer until it gives none, and after each of its
  /// posts is done. It must not block or throw.
  virtual std::optional<Post> next_post(Restraint restraint) = 0;
};

/// Sends all of a node's webhooks, over connections that it keeps: on one thread, and on a second
/// when that falls behind. It follows no redirect, and dials only what the guard allows.
/// Thread-safe.
class Sender {
 public:
  static constexpr std::chrono::seconds attempt_timeout{10};

  /// Throws Error on a CA file that it cannot use.
  Sender(const ServiceOptions& options, const AddressGuard& guard);
  Sender(const Sender&) = delete;
  Sender& operator=(const Sender&) = delete;
  ~Sender();

  /// Says that the source may have posts.
  void offer(std::shared_ptr<PostSource> source);
  /// Sends one post, and waits. Throws Error after `stop`, and when too many are waiting already.
  Outcome send_one(Post post, const std::string& tenant);
  /// Abandons the attempts under way, and drops every source.
  void stop();

 private:
  struct Commons;
  class Loop;
  std::unique_ptr<Commons> commons_;
  std::array<std::unique_ptr<Loop>, 2> loops_;
  std::mutex mutex_;
  /// The tenant of each `send_one` under way.
  std::multiset<std::string> waiting_;
};

}  // namespace busway::service
