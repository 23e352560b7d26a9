#include <fmt/format.h>

#include <busway/webhook.h>

#include "base/uuid.h"
#include "bench/load.h"
#include "bench/natsc.h"
#include "bench/service_events.h"
#include "bench/service_http.h"
#include "bus/storage/sqlite.h"

namespace busway::bench {

Sample run_sqlite(const Posting& posting) {
  const std::vector<Event> events = events_for(posting);
  const rig::Scratch scratch;
  sqlite::Connection database(scratch.path("events.db"),
                              SQLITE_OPEN_READWRITE | SQLITE_OPEN_CREATE);
  database.run_script(
      "PRAGMA journal_mode = WAL; PRAGMA synchronous = FULL; CREATE TABLE events(seq INTEGER "
      "PRIMARY KEY, id TEXT UNIQUE, data BLOB)");
  const Meter meter;
  for (const Event& event : events)
    database.change("INSERT INTO events(id, data) VALUES(?, ?)", event.id(),
                    sqlite::Blob{event.protobuf()});
  return meter.finish(posting.events);
}

Sample run_natsc_once_each(const std::string& nats, const Posting& posting) {
  const std::vector<Event> events = events_for(posting);
  natsConnection* connection = nullptr;
  require(natsConnection_ConnectTo(&connection, nats.substr(0, nats.size() - 1).c_str()));
  const std::unique_ptr<natsConnection, void (*)(natsConnection*)> own_connection(
      connection, natsConnection_Destroy);
  jsOptions settings;
  jsOptions_Init(&settings);
  settings.PublishAsync.MaxPending = 4000;
  settings.PublishAsync.StallWait = 60'000;
  jsCtx* context = nullptr;
  require(natsConnection_JetStream(&context, connection, &settings));
  const std::unique_ptr<jsCtx, void (*)(jsCtx*)> own_context(context, jsCtx_Destroy);
  const std::string stream = "natsc-" + random_token();
  add_stream(context, stream, stream + ".>");
  jsPubOptions once;
  jsPubOptions_Init(&once);
  once.ExpectNoMessage = true;

  const Meter meter;
  for (const Event& event : events) {
    require(js_PublishAsync(context, fmt::format("{}.{}", stream, event.id()).c_str(),
                            event.protobuf().data(), static_cast<int>(event.protobuf().size()),
                            &once));
  }
  require(js_PublishAsyncComplete(context, nullptr));
  Sample sample = meter.finish(posting.events);
  jsStreamInfo* info = nullptr;
  require(js_GetStreamInfo(&info, context, stream.c_str(), nullptr, nullptr));
  const std::unique_ptr<jsStreamInfo, void (*)(jsStreamInfo*)> own_info(info, jsStreamInfo_Destroy);
  require(js_DeleteStream(context, stream.c_str(), nullptr, nullptr));
  if (info->State.Msgs != events.size())
    throw std::runtime_error("a run is void: not all were stored");
  return sample;
}

Sample run_serial_senders(std::int64_t events) {
  const std::vector<Event> all = events_for({events});
  const CountingReceiver receiver;
  const Meter meter;
  in_parallel(2, [&](int sender) {
    for (std::size_t i = sender; i < all.size(); i += 2) {
      const std::string body = all[i].to_json();
      const std::int64_t now = Time::now().seconds();
      const std::string headers = fmt::format(
          "Connection: close\r\nContent-Type: application/json\r\nX-Olivares-Timestamp: "
          "{}\r\nX-Olivares-Signature: {}\r\n"
          "X-Olivares-Event: {}\r\nX-Olivares-Event-Type: {}\r\nX-Olivares-Delivery: {}\r\n",
          now, webhook::sign("olvw_secret", now, body), all[i].id(), all[i].type(), i);
      const rig::Socket socket = rig::Socket::connect(receiver.port);
      socket.write(post_request("/", headers, body));
      std::ignore = socket.read();
    }
  });
  receiver.await(events);
  return meter.finish(events);
}

}  // namespace busway::bench
