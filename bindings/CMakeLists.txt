busway_library(busway
  open.cc
  inproc/event_queue.cc inproc/hub.cc inproc/inproc_bus.cc inproc/member.cc
  inproc/memory_dead_letters.cc
  nats/address.cc nats/admin.cc nats/arrival.cc nats/assembler.cc nats/async_failures.cc
  nats/backlog.cc nats/frame.cc nats/keeper.cc nats/layout.cc nats/lease.cc nats/member.cc
  nats/member_progress.cc nats/member_work.cc
  nats/names.cc nats/nats_bus.cc nats/outgoing_group.cc nats/place.cc nats/positions.cc
  nats/presence.cc nats/publisher.cc nats/session.cc nats/standing.cc nats/stored_dead_letters.cc
  nats/trimming.cc nats/work.cc)
busway_protobuf(busway "${PROJECT_SOURCE_DIR}" bindings/nats/records.proto)
target_link_libraries(busway PUBLIC busway_bus PRIVATE busway_jetstream)
add_library(busway::busway ALIAS busway)
