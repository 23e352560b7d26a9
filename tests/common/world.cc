#include "tests/common/world.h"

#include <algorithm>

#include <busway/admin.h>

namespace busway::test {

void Record::add(std::string_view entry) {
  const std::scoped_lock lock(mutex_);
  entries_.emplace_back(entry);
}

Strings Record::entries() const {
  const std::scoped_lock lock(mutex_);
  return entries_;
}

Strings Record::sorted() const { return test::sorted(entries()); }

std::size_t Record::size() const {
  const std::scoped_lock lock(mutex_);
  return entries_.size();
}

bool Record::reaches(std::size_t count, std::chrono::milliseconds timeout) const {
  return eventually([&] { return size() >= count; }, timeout);
}

bool Record::has(std::string_view part) const {
  const std::scoped_lock lock(mutex_);
  return std::ranges::any_of(entries_, [&](const auto& entry) { return contains(entry, part); });
}

Handler Record::ids(std::string_view channel) {
  return on(channel, [this](const Event& event) { add(event.id()); });
}

Logger Record::lines() {
  return [this](LogLevel, std::string_view line) { add(line); };
}

void Gate::pass(const Delivery& delivery) {
  std::unique_lock lock(mutex_);
  ++calls_;
  if (!opened_.wait(lock, delivery.stop, [&] { return is_open_; })) {
    throw std::runtime_error("the gate stayed shut");
  }
}

void Gate::open() {
  const std::scoped_lock lock(mutex_);
  is_open_ = true;
  opened_.notify_all();
}

bool Gate::reached(int calls) const {
  return eventually([&] {
    const std::scoped_lock lock(mutex_);
    return calls_ >= calls;
  });
}

Handler Gate::before(Record& record) {
  return on({}, [this, &record](const Event& event, const Delivery& delivery) {
    pass(delivery);
    record.add(event.id());
  });
}

Event numbered(int number, std::string_view channel, std::size_t bytes) {
  return Event({.id = std::to_string(number), .type = channel},
               Bytes{.data = std::string(bytes, 'x')});
}

std::vector<Event> numbered_range(int first, int last, std::string_view channel) {
  std::vector<Event> events;
  for (int i = first; i < last; ++i) events.push_back(numbered(i, channel));
  return events;
}

Strings ids_of(int first, int last) {
  Strings ids;
  for (int i = first; i < last; ++i) ids.push_back(std::to_string(i));
  return ids;
}

Strings sorted(Strings strings) {
  std::ranges::sort(strings, [](const std::string& a, const std::string& b) {
    return a.size() != b.size() ? a.size() < b.size() : a < b;
  });
  return strings;
}

World::World(Binding binding, rig::ServerSettings settings) {
  if (binding == Binding::jetstream) server_.emplace(std::move(settings));
  if (binding == Binding::file) folder_.emplace();
}

std::string World::address() const {
  if (folder_) return "file://" + folder_->path("bus");
  return server_ ? server_->address() : "inproc://";
}

std::unique_ptr<Bus> World::open(BusOptions options) {
  options.logger = log.lines();
  // The tests' padding would compress to nothing, and never fill a small journal.
  const bool is_small_journal = options.jetstream.stream_bytes && address().starts_with("file:");
  auto bus = busway::open(address(), std::move(options));
  if (is_small_journal) Admin::of(*bus)->set_compression(false);
  return bus;
}

std::unique_ptr<Bus> World::open_cramped(BusOptions options) {
  options.jetstream.stream_bytes = cramped_queue;
  options.reserve_bytes = cramped_queue / 32;
  return open(std::move(options));
}

}  // namespace busway::test
