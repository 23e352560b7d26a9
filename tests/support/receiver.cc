#include "tests/support/receiver.h"

#include "tests/support/waiting.h"

namespace busway::rig {

Receiver::Receiver(int status, const http::ServerSettings& settings) : server_(settings) {
  answer(status);
  server_.start([this](http::Request request, const http::Respond& respond) {
    const MutexLock lock(mutex_);
    if (std::optional<http::Response> response = behaviour_(request)) {
      respond(*std::move(response));
    } else {
      held_.push_back(respond);
    }
    arrivals_.push_back({std::move(request), std::chrono::steady_clock::now()});
  });
}

void Receiver::behave(Behaviour behaviour) {
  const MutexLock lock(mutex_);
  behaviour_ = std::move(behaviour);
}

void Receiver::answer(int status) {
  behave([status](const http::Request&) { return http::Response{status}; });
  const MutexLock lock(mutex_);
  for (const http::Respond& respond : std::exchange(held_, {})) respond({status});
}

void Receiver::hang() {
  behave([](const http::Request&) { return std::nullopt; });
}

std::vector<Receiver::Arrival> Receiver::arrivals() const {
  const MutexLock lock(mutex_);
  return arrivals_;
}

std::vector<std::string> Receiver::events() const {
  const MutexLock lock(mutex_);
  std::vector<std::string> ids(arrivals_.size());
  std::ranges::transform(arrivals_, ids.begin(), &Arrival::event);
  std::ranges::sort(
      ids, {}, [](const std::string& id) { return std::pair(id.size(), std::string_view(id)); });
  return ids;
}

std::size_t Receiver::count() const {
  const MutexLock lock(mutex_);
  return arrivals_.size();
}

bool Receiver::reaches(std::size_t wanted, std::chrono::milliseconds timeout) const {
  return eventually([&] { return count() >= wanted; }, timeout);
}

}  // namespace busway::rig
