# The NATS client: connections, and every request to the JetStream API. It knows nothing of events.
busway_library(busway_jetstream)
target_link_libraries(busway_jetstream PUBLIC busway_base
  PRIVATE OpenSSL::SSL PkgConfig::nats)
busway_part(. IN busway_jetstream USES base
  EXPORTS api.h api_error.h batch_api.h connection.h delivered.h header_follower.h header_scan.h inbox.h
    message.h pending_acks.h pipeline.h provision.h publish_window.h pull_requests.h puller.h
    records.h reorder_buffer.h scan.h stream_search.h)
