#include "bus/delivery/tracing.h"

#include "bus/delivery/log.h"
#include "bus/encoding/encode.h"
#include "bus/encoding/logged_event.h"

namespace busway {
namespace {

// The two headers of W3C Trace Context.
TextMap trace_of_handled_event() {
  if (!is_handling_traced_event()) return {};
  TextMap trace = detail::handled_event->metadata();
  std::erase_if(trace, [](const auto& entry) {
    return entry.first != "traceparent" && entry.first != "tracestate";
  });
  return trace;
}

}  // namespace

void OpenHooks::call_guarded(const auto& hook) noexcept {
  try {
    hook();
  } catch (...) {
    log(options_, LogLevel::warning, "a hook threw: {}", current_failure().reason);
  }
}

std::vector<Event> OpenHooks::begin_publishing(std::span<const Event> events) {
  // The copies come first, because an event may borrow the memory in which the next is encoded.
  std::vector<Event> traced(events.begin(), events.end());
  const TextMap trace = trace_of_handled_event();
  for (Event& event : traced) {
    // The relay passes a logged event on as it is.
    if (is_logged(event)) continue;
    Envelope envelope = event.envelope();
    if (!envelope.metadata.contains("traceparent")) envelope.metadata.insert_range(trace);
    if (const auto& hook = options_.hooks.on_publish)
      call_guarded([&] { ends_.push_back(hook(event, envelope.metadata)); });
    try {
      if (envelope.metadata != event.metadata()) event = with_envelope(event, envelope);
    } catch (const Error& error) {
      log(options_, LogLevel::warning, "the event {} is published without its trace: {}",
          quote(event.id()), error.what());
    }
  }
  return traced;
}

void OpenHooks::begin_handling(std::span<const Event> events, std::string_view group, int attempt) {
  const auto& hook = options_.hooks.on_handle;
  if (!hook) return;
  for (const Event& event : events)
    call_guarded([&] { ends_.push_back(hook(event, group, attempt)); });
}

// The last to begin ends first, as scopes do.
void OpenHooks::end(std::optional<std::string_view> failure) noexcept {
  for (; !ends_.empty(); ends_.pop_back()) {
    if (ends_.back()) call_guarded([&] { ends_.back()(failure); });
  }
}

}  // namespace busway
