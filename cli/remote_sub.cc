#include <fmt/format.h>

#include <thread>

#include "base/pattern.h"
#include "base/text.h"
#include "cli/output.h"
#include "cli/remote.h"
#include "cli/service_commands.h"
#include "cli/stop_signals.h"

namespace busway::cli {
namespace {

/// Prints the events of a stream of server-sent events, and keeps its place.
class Follower {
 public:
  explicit Follower(const SubArguments& arguments) : left_(arguments.count.value_or(UINT64_MAX)) {
    if (!arguments.name.empty())
      throw WrongCall("--name needs --nats; with --server, resume with --from SEQ");
    if (arguments.from_start) next_ = 0;
    if (arguments.from.empty() || arguments.from == "now") return;
    next_ = parse_number<std::uint64_t>(arguments.from);
    if (!next_) throw WrongCall("with --server, --from takes now or a Seq");
  }

  /// For the query of a new connection.
  std::string reconnect() {
    pending_.clear();
    is_gap_ = false;
    return next_ ? std::to_string(*next_) : "";
  }

  void take(std::string_view part) {
    pending_ += part;
    std::string_view text = pending_;
    std::string output;
    while (left_ > 0 && text.find('\n') != std::string_view::npos)
      read_line(take_until(text, '\n'), output);
    pending_.erase(0, pending_.size() - text.size());
    write_out(output);
  }

  [[nodiscard]] bool is_done() const { return left_ == 0; }
  [[nodiscard]] bool has_connected() const { return has_connected_; }

 private:
  void read_line(std::string_view line, std::string& output) {
    has_connected_ = true;
    const auto after = [&](std::string_view prefix) {
      return line.starts_with(prefix) ? line.substr(prefix.size()) : "";
    };
    // A stream opens with an id alone.
    if (line.empty()) next_ = id_ + 1;
    id_ = parse_number<std::uint64_t>(after("id: ")).value_or(id_);
    is_gap_ = is_gap_ || line == "event: gap";
    const std::string_view data = after("data: ");
    if (data.empty()) return;
    if (std::exchange(is_gap_, false)) {
      fmt::print(stderr, "warning: the log no longer keeps {}\n", printable(data));
      return;
    }
    output.append(data) += '\n';
    next_ = id_ + 1;
    --left_;
  }

  std::uint64_t left_;
  std::optional<std::uint64_t> next_;
  std::string pending_;
  std::uint64_t id_ = 0;
  bool is_gap_ = false;
  bool has_connected_ = false;
};

}  // namespace

void sub_from_service(const Target& target, const SubArguments& arguments) {
  Follower follower(arguments);
  std::string path = "/v1/events/stream?";
  for (const std::string& channel : arguments.channels) {
    check_call([&] { check_pattern(channel); });
    path += fmt::format("type={}&", http::percent_encode(channel));
  }
  Remote remote(target);
  remote.client.settings.tenant = arguments.tenant;
  const StopSignals signals;
  const auto goes_on = [&] { return !follower.is_done() && !signals.received(); };
  while (goes_on()) {
    try {
      http::require_success(remote.client.follow(
          {"GET", path + "since_seq=" + follower.reconnect()}, [&](std::string_view part) {
            follower.take(part);
            return goes_on();
          }));
    } catch (const Error& error) {
      if (!goes_on()) break;
      if (!follower.has_connected() || !http::is_temporary(error)) throw;
      fmt::print(stderr, "{}; trying again\n", printable(error.what()));
    }
    if (goes_on()) std::this_thread::sleep_for(std::chrono::milliseconds(500));
  }
  if (arguments.count && !follower.is_done())
    throw std::runtime_error("stopped before --count was reached");
}

}  // namespace busway::cli
