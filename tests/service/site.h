#pragma once

#include <fmt/format.h>

#include <string>

#include "tests/cli/program.h"
#include "tests/common/world.h"
#include "tests/support/deployment.h"
#include "tests/support/receiver.h"

namespace busway::test {

#if defined(__SANITIZE_ADDRESS__) || defined(__SANITIZE_THREAD__)
inline constexpr std::uint64_t memory_allowed = 4096 * mebibyte;
#else
inline constexpr std::uint64_t memory_allowed = 256 * mebibyte;
#endif

namespace json = boost::json;
using rig::json_of;
using rig::Mode;
using rig::module_path;
using rig::Receiver;

/// Someone with a key. On NATS, each call goes to the next node.
struct User {
  // NOLINTBEGIN(*-nodiscard)
  http::Response send(const http::Request& request) const;
  /// A path that does not begin with a slash is under the module's.
  http::Response call(const std::string& method, const std::string& path,
                      const std::string& body = {}) const;
  // These fail the test on another status.
  json::value get(const std::string& path) const { return json_of(call("GET", path)); }
  json::value post(const std::string& path, const json::object& body = {}, int status = 200) const;
  json::value patch(const std::string& subscription, const json::object& body) const;
  /// Returns the results.
  json::array publish(const std::string& body) const;
  /// Returns its ID. The secret is `secret`, unless the settings have another.
  std::string subscribe(const Receiver& receiver, json::object settings = {}) const;
  // NOLINTEND(*-nodiscard)

  [[nodiscard]] json::array items(const std::string& path) const {
    return get(path).at("items").as_array();
  }
  /// The list once it has that many items.
  [[nodiscard]] json::array await(const std::string& path, std::size_t count) const;
  /// The IDs in the log, in order.
  [[nodiscard]] Strings logged(const std::string& query = {}) const;
  /// One number of the subscription's status.
  [[nodiscard]] std::uint64_t figure(const std::string& subscription, const char* name) const;
  [[nodiscard]] bool reaches(const std::string& subscription, const char* name,
                             std::uint64_t value) const;
  /// Someone with a new key of this user's tenant.
  [[nodiscard]] User with_role(const std::string& role, json::object more = {}) const;
  /// Runs the program as this user.
  rig::Outcome run(Strings arguments, std::string_view input = {}) const;  // NOLINT(*-nodiscard)

  const rig::Deployment& service;
  std::string key = rig::admin_key;
  std::string tenant{};
};

inline const std::string secret = "olvw_the-secret-of-a-test";

/// A deployment, whose retries come quickly unless the flags say otherwise.
struct Site : rig::Deployment {
  explicit Site(Mode given, Strings flags = {}, int node_count = 2);
  Site(const Site&) = delete;
  Site& operator=(const Site&) = delete;
  ~Site();

  /// Creates a tenant, and returns its owner.
  [[nodiscard]] User new_tenant(const std::string& name) const;

  const User admin{*this};
};

/// One envelope whose ID is its number, with about `bytes` of payload.
std::string envelope(int number, std::string_view type = "test.event", std::size_t bytes = 0);
/// JSON Lines of those from `first` to before `last`.
std::string envelopes(int first, int last, std::string_view type = "test.event",
                      std::size_t bytes = 0);
/// One on a built-in durable channel.
std::string audit_record(const std::string& id, int seq = 1);
std::string finding(const std::string& id);

inline std::string text(const json::value& value) { return std::string(value.as_string()); }
inline std::uint64_t number(const json::value& value) { return value.to_number<std::uint64_t>(); }
/// Checks for an error of that status, in the API's form, that has the parts.
void check_refused(const http::Response& response, int status,
                   std::initializer_list<std::string_view> parts = {});
/// Whether any file under the folder has the text.
bool is_stored_in(const std::string& folder, std::string_view part);

}  // namespace busway::test

#define BUSWAY_SERVICE_TEST(function, name)                        \
  static void function(Mode mode);                                 \
  TEST_CASE("single node: " name) { function(Mode::single_node); } \
  TEST_CASE("nats: " name) { function(Mode::nats); }               \
  static void function(Mode mode)

/// One test in both modes.
#define SERVICE_TEST(name) BUSWAY_SERVICE_TEST(DOCTEST_ANONYMOUS(service_), name)
