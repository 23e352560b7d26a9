#include "bus/delivery/subscriber_config.h"

#include <algorithm>
#include <set>

#include "base/pattern.h"
#include "base/uuid.h"
#include "bus/catalog/channel_name.h"

namespace busway {
namespace {

constexpr int max_workers = 1024;

void check_options(const SubscribeOptions& options) {
  check_label("a subscriber's name", options.name, max_group_name_bytes);
  check_label("a subscriber's tenant", options.tenant, max_tenant_bytes);
  const RetryPolicy& retry = options.retry;
  if (retry.max_attempts < 0 || retry.backoff.count() < 0 || retry.max_backoff.count() < 0) {
    refuse("retry settings cannot be negative");
  }
  if (options.queue_events == 0 || options.queue_bytes == 0) refuse("a queue needs some room");
  if (options.workers < 1 || options.workers > max_workers) {
    refuse("workers must be from 1 to {}", max_workers);
  }
  if (options.expire_after &&
      (options.name.empty() || *options.expire_after < std::chrono::seconds(1))) {
    refuse("expire_after needs a name, and must be at least a second");
  }
  if (options.max_open == 0) refuse("max_open must be at least 1");
  if (options.exclusive && options.name.empty()) refuse("an exclusive subscriber needs a name");
  if (options.repeats != Repeats::deliver && options.repeat_window == 0) {
    refuse("repeat_window must be at least 1");
  }
}

std::vector<std::string> listed_channels(const SubscribeOptions& options,
                                         const std::vector<Handler>& handlers) {
  if (handlers.empty()) refuse("a subscriber needs a handler");
  std::set<std::string> own;
  for (const Handler& handler : handlers) {
    if (!handler.one && !handler.many && !handler.asynchronous) refuse("a handler has no function");
    if (handler.many && handlers.size() > 1) refuse("a batch handler must be the only one");
    if (!own.insert(handler.channel).second) {
      refuse("two handlers are for the same channel, {}", quote(handler.channel));
    }
  }
  const bool has_general_handler = own.erase("") > 0;
  if (!has_general_handler && !options.channels.empty()) {
    refuse("`channels` is for a handler that names no channel, and each of these names its own");
  }
  own.insert(options.channels.begin(), options.channels.end());
  if (has_general_handler && options.channels.empty()) own.insert(">");
  return {own.begin(), own.end()};
}

}  // namespace

SubscriberConfig SubscriberConfig::make(SubscribeOptions options, std::vector<Handler> handlers,
                                        std::shared_ptr<const BusOptions> bus,
                                        bool may_be_durable) {
  check_options(options);
  const std::vector<std::string> listed = listed_channels(options, handlers);
  std::vector<std::string> wildcards;
  for (const std::string& pattern : listed) {
    check_label("a channel or pattern", pattern, max_channel_bytes);
    check_pattern(pattern);
    if (!may_be_durable) refuse_if_durable(pattern);
    if (has_wildcard(pattern)) {
      wildcards.push_back(pattern);
    } else {
      check_channel_name(pattern);
    }
  }
  std::vector<std::string> channels;
  std::ranges::copy_if(listed, std::back_inserter(channels), [&](const std::string& pattern) {
    return std::ranges::none_of(wildcards, [&](const std::string& wide) {
      return wide != pattern && covers(wide, pattern);
    });
  });
  std::string name =
      options.name.empty() ? std::string(unnamed_prefix) + random_token() : options.name;
  return {std::move(options), std::move(handlers), std::move(bus), std::move(name),
          std::move(channels)};
}

MemberProfile SubscriberConfig::profile() const {
  const bool is_asynchronous =
      std::ranges::any_of(handlers, [](const Handler& any) { return bool(any.asynchronous); });
  return {
      .channels = channels,
      .concurrency = is_asynchronous ? options.max_open : static_cast<std::size_t>(options.workers),
      .takes_batches = bool(handlers[0].many),
      .is_asynchronous = is_asynchronous};
}

void check_members_agree(const SubscriberConfig& joining, std::string_view tenant, bool exclusive) {
  const auto describe = [](std::string_view held_to) {
    return held_to.empty() ? "every tenant" : "the tenant " + quote(held_to);
  };
  if (joining.options.tenant != tenant) {
    fail(ErrorCode::conflict, "the consumer group {} is for {}, and this member asks for {}",
         quote(joining.name), describe(tenant), describe(joining.options.tenant));
  }
  if (joining.options.exclusive != exclusive) {
    fail(ErrorCode::conflict, "the consumer group {} is {}exclusive, and its members must agree",
         quote(joining.name), exclusive ? "" : "not ");
  }
}

}  // namespace busway
