# The two implementations of the bus. Each part may use only those that are declared before it.
busway_library(busway)
busway_protobuf(busway "${PROJECT_SOURCE_DIR}" bindings/nats/namespace/records.proto
  bindings/nats/consume/member_messages.proto bindings/journal/journal_records.proto)
target_link_libraries(busway PUBLIC busway_bus PRIVATE busway_jetstream SQLite3::SQLite3)
add_library(busway::busway ALIAS busway)

busway_part(admin IN busway USES bus/delivery EXPORTS *.h)
busway_part(journal IN busway USES bindings/admin bus/storage EXPORTS *.h)
busway_part(inproc IN busway USES bindings/journal EXPORTS inproc_binding.h)

busway_part(nats/namespace IN busway USES bus/delivery jetstream EXPORTS *.h)
busway_part(nats/publish IN busway USES bindings/nats/namespace EXPORTS *.h)
busway_part(nats/group_state IN busway USES bindings/nats/namespace EXPORTS *.h)
busway_part(nats/retention IN busway USES bindings/nats/group_state bindings/nats/publish EXPORTS *.h)
busway_part(nats/scheduling IN busway USES bindings/nats/group_state bindings/nats/publish EXPORTS *.h)
busway_part(nats/consume IN busway USES bindings/nats/retention bindings/nats/scheduling EXPORTS *.h)
busway_part(nats IN busway USES bindings/admin bindings/nats/consume EXPORTS *.h)

busway_part(open IN busway USES bindings/inproc bindings/nats)

# The service and the command line say `USES bindings`, which shows them only how to read an address.
busway_facade(USES bus jetstream EXPORTS nats/namespace/address.h)
