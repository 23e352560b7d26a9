#include "jetstream/header_scan.h"

#include "base/fail.h"

namespace busway::jetstream {

using namespace std::chrono_literals;

void scan_headers(const Api& api, const std::string& stream, std::vector<std::string> filters,
                  std::uint64_t first, const std::function<bool(const Delivered&)>& visit) {
  constexpr auto longest_silence = 30s;
  const std::string reader = temporary_consumer_name();
  api.put_consumer(stream, {.name = reader,
                            .filters = std::move(filters),
                            .start = first,
                            .ack_wait = 2 * longest_silence,
                            .headers_only = true});
  {
    Puller puller(api.connection(), stream, reader);
    const auto is_empty = [&] {
      const auto info = api.find_consumer(stream, reader);
      return !info || info->undelivered == 0;
    };
    for (bool more = true; more;) {
      if (api.context().spent() || puller.quiet_for() > longest_silence) {
        fail(ErrorCode::timeout, "counting the messages of {} took too long", stream);
      }
      puller.want(1024);
      const auto delivered = puller.next(100ms);
      more = delivered ? visit(*delivered) && delivered->pending > 0
                       : puller.quiet_for() < 100ms || !is_empty();
    }
  }
  api.delete_consumer(stream, reader);
}

}  // namespace busway::jetstream
