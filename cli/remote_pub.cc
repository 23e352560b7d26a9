#include <fmt/format.h>

#include <map>
#include <set>

#include "base/clock.h"
#include "bus/cloudevents/reader.h"
#include "bus/event/channel_name.h"
#include "bus/event/json_text.h"
#include "cli/input.h"
#include "cli/output.h"
#include "cli/remote.h"
#include "cli/service_commands.h"
#include "client/post_events.h"

namespace busway::cli {
namespace {

constexpr std::size_t bytes_per_request = mebibyte;

// A key's name cannot occur inside an earlier string, where quotes are escaped.
void erase_between(std::string& envelope, std::string_view key, std::string_view next_key) {
  const std::size_t start = envelope.find(fmt::format(R"(,"{}":)", key));
  envelope.erase(start, envelope.find(fmt::format(R"(,"{}":)", next_key), start) - start);
}

/// Reads an event into a line for the intake. It gives the event an ID, so that sending it again is
/// safe, and leaves a missing time or tenant for the service to fill in.
class LineMaker {
 public:
  explicit LineMaker(const PubArguments& arguments) : arguments_(arguments) {}

  Event read(std::string_view text) {
    const Reading reading{[this](Envelope& envelope) { complete(envelope); }, Destination::log};
    if (arguments_.type.empty() && cloudevents::has_specversion(text)) {
      line = compact_event_json("the CloudEvent", text);
      return cloudevents::read_structured(text, reading);
    }
    Envelope bare{.type = arguments_.type};
    Event event = arguments_.type.empty() ? read_json_envelope(text, reading)
                                          : reading.encode(bare, Json{text});
    line.clear();
    append_json_envelope(line, event);
    if (!has_time_) erase_between(line, "Time", "Payload");
    if (tenant.empty()) erase_between(line, "Tenant", "Source");
    return event;
  }

  // Of the last event.
  std::string line;
  std::string tenant;
  /// It has a Time, as a durable channel asks, and no ID.
  bool lacks_only_id = false;

 private:
  void complete(Envelope& envelope) {
    if (envelope.tenant.empty()) envelope.tenant = arguments_.tenant;
    if (envelope.source.empty()) envelope.source = arguments_.source;
    tenant = envelope.tenant;
    has_time_ = envelope.time.is_set();
    lacks_only_id = has_time_ && envelope.id.empty();
  }

  const PubArguments& arguments_;
  bool has_time_ = false;
};

/// Gathers lines into requests. A failure is a std::runtime_error that names the file and line.
class Uploader {
 public:
  explicit Uploader(const Target& target)
      : remote_(target), timeout_(target.options().publish_timeout) {}

  void add(const LineMaker& event, std::string_view type, const Place& place) {
    if (event.tenant != remote_.client.settings.tenant || lines_.size() >= bytes_per_request)
      flush();
    remote_.client.settings.tenant = event.tenant;
    if (event.lacks_only_id && is_marked_durable(type)) {
      flush();
      throw std::runtime_error(
          fmt::format("{}: {}: ID is required on a durable channel", place.to_string(), type));
    }
    starts_.emplace_back(lines_.size(), place.to_string());
    lines_.append(event.line) += '\n';
  }

  void flush() {
    const auto starts = std::exchange(starts_, {});
    std::string lines = std::exchange(lines_, {});
    if (starts.empty()) return;
    try {
      send(lines, starts);
    } catch (const Error& error) {
      // "event 3 (line 3): ...". None was stored, and those before the bad one should be.
      std::string_view message = error.what();
      const std::size_t number =
          take_until(message, ' ') == "event"
              ? parse_number<std::size_t>(take_until(message, ' ')).value_or(0)
              : 0;
      if (number == 0 || number > starts.size()) {
        if (http::is_temporary(error)) unknown = starts.size();
        throw std::runtime_error(error.what());
      }
      lines.resize(starts[number - 1].first);
      if (!lines.empty()) send(lines, starts);
      take_until(message, ':');
      throw std::runtime_error(fmt::format("{}:{}", starts[number - 1].second, message));
    }
  }

  std::uint64_t stored = 0;
  std::uint64_t duplicates = 0;
  std::uint64_t unknown = 0;

 private:
  using Starts = std::vector<std::pair<std::size_t, std::string>>;

  // The service cannot tell an ID that was made here from the producer's own.
  bool is_marked_durable(std::string_view type) {
    const auto [known, is_new] = durable_.try_emplace(remote_.client.settings.tenant);
    if (is_new) {
      for (const json::value& schema : remote_.list(module_path + "/schemas")) {
        if (schema.at("durable").as_bool()) known->second.emplace(schema.at("type").as_string());
      }
    }
    return known->second.contains(type);
  }

  void send(const std::string& lines, const Starts& starts) {
    const std::vector<Receipt> receipts = post_patiently(lines);
    const auto conflicts =
        std::ranges::count(receipts, Receipt::Status::conflict, &Receipt::status);
    stored += receipts.size() - conflicts;
    duplicates += std::ranges::count(receipts, Receipt::Status::duplicate, &Receipt::status);
    if (conflicts == 0) return;
    const auto first = std::ranges::find(receipts, Receipt::Status::conflict, &Receipt::status);
    throw std::runtime_error(fmt::format("{}: another event has the ID {}, at Seq {}",
                                         starts.at(first - receipts.begin()).second,
                                         quote(first->id), first->seq));
  }

  std::vector<Receipt> post_patiently(const std::string& lines) {
    for (const CallContext context{deadline_after(timeout_)};;) {
      try {
        std::vector<Receipt> receipts = http::post_events(remote_.client, lines);
        has_answered_ = true;
        return receipts;
      } catch (const Error& error) {
        has_answered_ = has_answered_ || error.code() != ErrorCode::unavailable ||
                        dynamic_cast<const http::Refusal*>(&error) != nullptr;
        // A wrong address is told at once.
        if (!has_answered_) throw std::runtime_error(error.what());
        if (!http::is_temporary(error) || !context.pause(std::chrono::milliseconds(250))) throw;
      }
    }
  }

  Remote remote_;
  const std::chrono::milliseconds timeout_;
  bool has_answered_ = false;
  /// By tenant.
  std::map<std::string, std::set<std::string, std::less<>>> durable_;
  std::string lines_;
  /// Where each event begins in lines_, and where it came from.
  Starts starts_;
};

}  // namespace

void pub_to_service(const Target& target, const PubArguments& arguments) {
  if (!arguments.type.empty()) check_call([&] { check_channel_name(arguments.type); });
  check_readable(arguments.files);
  LineMaker maker(arguments);
  Uploader uploader(target);
  try {
    read_events(
        arguments.files, [&](std::string_view text) { return maker.read(text); },
        {[&](const Event& event, const Place& place) { uploader.add(maker, event.type(), place); },
         [&](const std::string& place, const Error& error) {
           uploader.flush();
           throw std::runtime_error(fmt::format("{}: {}", place, error.what()));
         },
         [&] { uploader.flush(); }});
    uploader.flush();
  } catch (const std::runtime_error& error) {
    throw std::runtime_error(
        fmt::format("{}; {} stored{}", error.what(), counted(uploader.stored, "event"),
                    uploader.unknown > 0 ? fmt::format(", {} perhaps", uploader.unknown) : ""));
  }
  fmt::print(
      stderr, "{} stored{}\n", counted(uploader.stored, "event"),
      uploader.duplicates > 0 ? fmt::format(", {} of them before", uploader.duplicates) : "");
}

}  // namespace busway::cli
