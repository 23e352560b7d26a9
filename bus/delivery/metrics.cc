#include "bus/delivery/metrics.h"

#include <fmt/format.h>

#include <algorithm>

namespace busway {
namespace {

// A group's name has no control characters, so only these two need an escape.
std::string group_label(std::string_view name) {
  std::string label = "group=\"";
  for (const char c : name) label.append(c == '"' || c == '\\' ? "\\" : "") += c;
  return label + '"';
}

double in_seconds(std::chrono::nanoseconds time) {
  return std::chrono::duration<double>(time).count();
}

class MetricsText {
 public:
  explicit MetricsText(const BusMetrics& metrics) : metrics_(metrics) {}

  /// The later samples belong to this metric.
  void begin(std::string_view name, std::string_view type, std::string_view help) {
    name_ = name;
    text += fmt::format("# HELP busway_{0} {1}\n# TYPE busway_{0} {2}\n", name, help, type);
  }

  void add(std::string_view suffix, std::string_view labels, auto value) {
    text += fmt::format("busway_{}{}{{{}}} {}\n", name_, suffix, labels, value);
  }

  void add_histogram(std::string_view label, const DurationCounts& counts) {
    std::uint64_t calls = 0;
    for (std::size_t i = 0; i < DurationCounts::bounds.size(); ++i) {
      add("_bucket", fmt::format(R"({},le="{}")", label, DurationCounts::bounds.at(i)),
          calls += counts.calls.at(i));
    }
    add("_bucket", fmt::format(R"({},le="+Inf")", label), calls += counts.calls.back());
    add("_sum", label, counts.seconds);
    add("_count", label, calls);
  }

  void add_counter(std::string_view name, std::string_view help, auto value_in) {
    begin(name, "counter", help);
    for (const auto& [group, own] : metrics_.groups)
      add("", group_label(group), std::invoke(value_in, own.stats));
  }

  void add_backlog_gauge(std::string_view name, std::string_view help, auto value_in) {
    begin(name, "gauge", help);
    for (const auto& [group, own] : metrics_.groups) {
      if (own.has_backlog) add("", group_label(group), std::invoke(value_in, own.stats));
    }
  }

  std::string text;

 private:
  const BusMetrics& metrics_;
  std::string_view name_;
};

}  // namespace

GroupMetrics& GroupMetrics::operator+=(const GroupMetrics& other) {
  const SubscriberStats& more = other.stats;
  stats.handled += more.handled;
  stats.retried += more.retried;
  stats.dead += more.dead;
  stats.dropped += more.dropped;
  stats.publishers_blocked += more.publishers_blocked;
  stats.backlog = std::max(stats.backlog, more.backlog);
  stats.oldest_age = std::max(stats.oldest_age, more.oldest_age);
  stats.parked_keys = std::max(stats.parked_keys, more.parked_keys);
  stats.parked_events = std::max(stats.parked_events, more.parked_events);
  handler_time += other.handler_time;
  members += other.members;
  has_backlog = has_backlog || other.has_backlog;
  return *this;
}

std::string to_prometheus_text(const BusMetrics& metrics) {
  using Stats = SubscriberStats;
  MetricsText out(metrics);
  out.add_counter("group_handled_total", "Events that this process has handled", &Stats::handled);
  out.add_counter("group_retries_total", "Attempts after an event's first", &Stats::retried);
  out.add_counter("group_dead_letters_total", "Dead letters that this process has made",
                  &Stats::dead);
  out.add_counter("group_dropped_total", "Repeats and overflow that were dropped as asked",
                  &Stats::dropped);
  out.add_counter("group_publishers_blocked_seconds_total",
                  "Time that this process's publishers have waited for the group",
                  [](const Stats& stats) { return in_seconds(stats.publishers_blocked); });
  out.add_backlog_gauge("group_backlog_events", "Events that the group has yet to handle",
                        &Stats::backlog);
  out.add_backlog_gauge("group_oldest_age_seconds",
                        "The age of the oldest of those that is not parked",
                        [](const Stats& stats) { return in_seconds(stats.oldest_age); });
  out.add_backlog_gauge("group_parked_keys", "Keys that wait for a retry", &Stats::parked_keys);
  out.add_backlog_gauge("group_parked_events", "The events of those keys", &Stats::parked_events);
  out.begin("group_members", "gauge", "Members that run in this process");
  for (const auto& [group, own] : metrics.groups) out.add("", group_label(group), own.members);
  out.begin("group_handler_seconds", "histogram", "How long a call of a handler takes");
  for (const auto& [group, own] : metrics.groups)
    out.add_histogram(group_label(group), own.handler_time);
  out.begin("publish_seconds", "histogram", "How long a call that publishes takes");
  out.add_histogram(R"(call="publish")", metrics.confirmed_publish_time);
  out.add_histogram(R"(call="publish_async")", metrics.async_publish_time);
  return std::move(out.text);
}

}  // namespace busway
