#pragma once

#include <cstdint>
#include <string>

#include <busway/error.h>

namespace busway::jetstream {

/// JetStream's `err_code`s, as in the server's errors.json.
enum ApiCode : std::uint16_t {
  cluster_incomplete = 10004,
  no_suitable_peers = 10005,
  cluster_not_available = 10008,
  not_cluster_leader = 10009,
  consumer_not_found = 10014,
  insufficient_resources = 10023,
  too_many_consumers = 10026,
  message_not_found = 10037,
  not_enabled_for_account = 10039,
  sequence_not_found = 10043,
  insufficient_storage = 10047,
  invalid_stream_config = 10052,
  message_too_large = 10054,
  delete_failed = 10057,
  stream_name_in_use = 10058,
  stream_not_found = 10059,
  wrong_last_sequence = 10071,
  replicas_need_cluster = 10074,
  jetstream_not_enabled = 10076,
  store_failed = 10077,
  stream_offline = 10118,
  consumer_offline = 10119,
  stream_too_large = 10122,
  duplicate_in_flight = 10158,
  wrong_last_sequence_in_flight = 10164,
  too_many_requests = 10167,
};

/// An error that the JetStream API returned.
class ApiError : public Error {
 public:
  ApiError(int api_code, const std::string& description);

  [[nodiscard]] int api_code() const { return api_code_; }
  /// Whether the same request may succeed shortly.
  [[nodiscard]] bool is_temporary() const;

 private:
  int api_code_;
};

}  // namespace busway::jetstream
