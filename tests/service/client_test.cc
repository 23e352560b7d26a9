#include "client/event_stream.h"
#include "client/service_client.h"
#include "tests/service/site.h"

namespace busway::test {
namespace {

http::ErrorDetails details_of_refusal(client::ServiceClient& service, const std::string& lines) {
  try {
    service.publish(lines);
  } catch (const http::Refusal& refusal) {
    return refusal.details();
  }
  FAIL("the service stored the events");
  return {};
}

TEST_CASE("a refusal says in fields which event or tenant is at fault") {
  const Site site(Mode::single_node);
  client::ServiceClient service({site.url(), rig::admin_key});
  const http::ErrorDetails invalid = details_of_refusal(service, envelope(1) + "\n\n{\"Type\":1}");
  CHECK(invalid.event == 2);
  CHECK(invalid.reason.starts_with("Type"));
  CHECK(invalid.unknown_tenant.empty());

  service.set_tenant("nobody");
  const http::ErrorDetails unknown = details_of_refusal(service, envelope(1));
  CHECK(unknown.event == 0);
  CHECK(unknown.unknown_tenant == "nobody");
}

TEST_CASE("an event stream is parsed in any parts, and resumes after its last whole event") {
  Strings seen;
  const auto on_event = [&](std::string_view envelope) {
    seen.emplace_back(envelope);
    return true;
  };
  const auto on_gap = [&](std::string_view gap) { seen.push_back("gap " + std::string(gap)); };
  client::EventStream stream({}, {on_event, on_gap, [] { return true; }});
  CHECK(!stream.restart());
  stream.parse("retry: 1000\nid: 4\n\n");
  CHECK(stream.restart() == 5);

  const std::string_view text = "event: gap\ndata: g\n\nid: 7\ndata: a\n\n:\n\nid: 8\ndata: cut";
  for (std::size_t i = 0; i < text.size(); ++i) stream.parse(text.substr(i, 1));
  CHECK(stream.restart() == 8);
  stream.parse("id: 8\ndata: b\n\n");
  CHECK(seen == Strings{"gap g", "a", "b"});
}

}  // namespace
}  // namespace busway::test
