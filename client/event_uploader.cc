#include "client/event_uploader.h"

#include <fmt/format.h>

#include <utility>

#include "base/clock.h"
#include "base/text.h"

namespace busway::client {

void EventUploader::switch_tenant(std::string_view tenant) {
  if (tenant == service_.tenant()) return;
  flush();
  service_.set_tenant(tenant);
}

void EventUploader::add(std::string_view line, std::string label) {
  if (lines_.size() >= mebibyte) flush();
  queued_.push_back({lines_.size(), std::move(label)});
  lines_.append(line) += '\n';
}

void EventUploader::flush() { upload(std::exchange(lines_, {}), std::exchange(queued_, {})); }

// NOLINTNEXTLINE(misc-no-recursion): each call has fewer events
void EventUploader::upload(const std::string& lines, std::span<const QueuedEvent> events) {
  if (events.empty()) return;
  std::vector<Receipt> receipts;
  try {
    receipts = publish_with_retries(lines);
  } catch (const Error& error) {
    const auto* refusal = dynamic_cast<const http::Refusal*>(&error);
    const std::uint64_t number = refusal == nullptr ? 0 : refusal->details().event;
    if (number == 0 || number > events.size()) {
      if (has_reached_service_ && http::is_temporary(error)) counts_.unconfirmed = events.size();
      throw std::runtime_error(error.what());
    }
    // The service stored nothing of that request, so the events before the refused one go again.
    const QueuedEvent& refused = events[number - 1];
    upload(lines.substr(0, refused.offset), events.first(number - 1));
    throw std::runtime_error(fmt::format("{}: {}", refused.label, refusal->details().reason));
  }
  if (receipts.size() != events.size())
    throw std::runtime_error("the service did not return a receipt for each event");
  const auto conflicts = std::ranges::count(receipts, Receipt::Status::conflict, &Receipt::status);
  counts_.stored += receipts.size() - conflicts;
  counts_.duplicates += std::ranges::count(receipts, Receipt::Status::duplicate, &Receipt::status);
  if (conflicts == 0) return;
  const auto first = std::ranges::find(receipts, Receipt::Status::conflict, &Receipt::status);
  throw std::runtime_error(fmt::format("{}: another event has the ID {}, at Seq {}",
                                       events[first - receipts.begin()].label, quote(first->id),
                                       first->seq));
}

std::vector<Receipt> EventUploader::publish_with_retries(const std::string& lines) {
  for (const CallContext context{deadline_after(timeout_)};;) {
    try {
      std::vector<Receipt> receipts = service_.publish(lines);
      has_reached_service_ = true;
      return receipts;
    } catch (const Error& error) {
      has_reached_service_ = has_reached_service_ || error.code() != ErrorCode::unavailable ||
                             dynamic_cast<const http::Refusal*>(&error) != nullptr;
      // If the service has never been reached, the address is probably wrong, so say so at once.
      if (!has_reached_service_ || !http::is_temporary(error) ||
          !context.pause(std::chrono::milliseconds(250))) {
        throw;
      }
    }
  }
}

}  // namespace busway::client
