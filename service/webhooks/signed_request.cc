#include "service/webhooks/signed_request.h"

#include <busway/webhook.h>

#include "bus/cloudevents/codec.h"
#include "bus/encoding/json_envelope.h"
#include "service/log/reserved_metadata.h"

namespace busway::service {

namespace {

bool is_visible(char c) { return c > ' ' && c <= '~'; }

// HTTP drops the spaces around a value, which would make one event look like another.
std::string header_value(std::string_view text) {
  return trim(text) == text ? std::string(text) : escape(text, '%', is_visible);
}

// The signed text joins the ID to the timestamp with a dot, so the ID must have none. Receivers do
// not agree on how to read bytes that are not visible ASCII.
std::string standard_webhook_id(std::string_view id) {
  return escape(id, '%', [](char c) { return is_visible(c) && c != '.'; });
}

}  // namespace

std::optional<DeliveryId> DeliveryId::parse(std::string_view text) {
  const std::string_view subscription = take_until(text, '-');
  const auto seq = parse_number<std::uint64_t>(take_until(text, '-'));
  const auto replay = parse_number<std::uint32_t>(text);
  if (seq.value_or(0) == 0 || !replay) return {};
  return DeliveryId{std::string(subscription), *seq, *replay};
}

std::string DeliveryId::to_string() const {
  return fmt::format("{}-{}-{}", subscription, seq, replay);
}

void append_delivery_body(std::string& out, const Webhook& webhook, const Entry& entry) {
  const Event& event = entry.event();
  if (webhook.as_cloudevents()) {
    append_structured(out, event, cloudevents::Dialect::standard, entry.seq);
  } else {
    append_json_envelope(out, event, entry.seq);
  }
}

WebhookRequest make_signed_request(const Tenant& tenant, const Webhook& webhook, const Entry& entry,
                                   std::uint32_t replay) {
  const Secrets& secrets = *tenant.secrets.at(webhook.id());
  const Event& event = entry.event();
  WebhookRequest request{webhook.endpoint(), secrets.header_lines};
  request.body.reserve(entry.bytes().size() + 256);
  append_delivery_body(request.body, webhook, entry);
  request.headers.reserve(request.headers.size() + 10);
  const auto add = [&](std::string_view name, const auto& value) {
    request.headers.push_back(fmt::format("{}: {}", name, value));
  };
  add("Content-Type",
      webhook.as_cloudevents() ? "application/cloudevents+json" : "application/json");
  const std::int64_t now = Time::now().seconds();
  const bool old_secret_signs = secrets.old_signing && now_millis() < webhook.old_secret_until();
  if (webhook.standard_signing()) {
    const std::string id = standard_webhook_id(event.id());
    add("webhook-id", id);
    add("webhook-timestamp", now);
    add("webhook-signature", webhook::sign_standard(*secrets.signing, id, now, request.body));
    if (old_secret_signs) {
      request.headers.back() +=
          ' ' + webhook::sign_standard(*secrets.old_signing, id, now, request.body);
    }
  } else {
    add("X-Olivares-Timestamp", now);
    add("X-Olivares-Signature", webhook::sign(*secrets.signing, now, request.body));
    if (old_secret_signs) {
      const std::string old = webhook::sign(*secrets.old_signing, now, request.body);
      request.headers.back() += old.substr(old.find(",v1="));
    }
  }
  add("X-Olivares-Event", header_value(event.id()));
  add("X-Olivares-Event-Type", header_value(event.type()));
  add("X-Olivares-Delivery", DeliveryId{webhook.id(), entry.seq, replay}.to_string());
  const TextMap metadata = event.metadata();
  if (const auto trace = metadata.find(trace_key);
      trace != metadata.end() && is_traceparent(trace->second)) {
    add(trace_key, trace->second);
  }
  return request;
}

bool is_settable_header(std::string_view name) {
  constexpr auto ours = std::to_array<std::string_view>(
      {"connection", "content-encoding", "content-length", "content-type", "expect", "host",
       "keep-alive", "te", "traceparent", "trailer", "transfer-encoding", "upgrade"});
  const std::string lower = lower_case(name);
  const auto is_token = [](char c) {
    return is_lower_or_digit(c) || c == '-' || c == '_' || c == '.';
  };
  return !lower.empty() && std::ranges::all_of(lower, is_token) &&
         std::ranges::count(ours, lower) == 0 && !lower.starts_with("x-olivares-") &&
         !lower.starts_with("webhook-") && !lower.starts_with("proxy-");
}

}  // namespace busway::service
