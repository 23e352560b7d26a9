busway_library(busway_jetstream
  api.cc connection.cc history.cc inbox.cc link.cc message.cc pipeline.cc provision.cc
  publish_window.cc puller.cc records.cc scan.cc)
target_link_libraries(busway_jetstream PUBLIC busway_base PRIVATE Boost::json PkgConfig::nats)
