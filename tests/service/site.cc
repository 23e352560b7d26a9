#include "tests/service/site.h"

namespace busway::test {
namespace {

Strings with_quick_retries(Strings flags) {
  if (std::ranges::count(flags, "--retry-ladder") == 0)
    flags.insert(flags.end(), {"--retry-ladder", "50ms,50ms"});
  return flags;
}

}  // namespace

http::Response User::send(const http::Request& request) const {
  return http::Client({service.url(), key, tenant}).send(request);
}

http::Response User::call(const std::string& method, const std::string& path,
                          const std::string& body) const {
  return send({method, path.starts_with('/') ? path : module_path + '/' + path, {}, body});
}

json::value User::post(const std::string& path, const json::object& body, int status) const {
  return json_of(call("POST", path, json::serialize(body)), status);
}

json::value User::patch(const std::string& subscription, const json::object& body) const {
  return json_of(call("PATCH", "subscriptions/" + subscription, json::serialize(body)));
}

json::array User::publish(const std::string& body) const {
  return json_of(call("POST", "/v1/events", body)).at("results").as_array();
}

std::string User::subscribe(const Receiver& receiver, json::object settings) const {
  settings.emplace("endpoint", receiver.url());
  settings.emplace("secret", secret);
  return text(post("subscriptions", settings, 201).at("id"));
}

json::array User::await(const std::string& path, std::size_t count) const {
  json::array found;
  const bool has_come = eventually([&] { return (found = items(path)).size() == count; });
  REQUIRE_MESSAGE(has_come, path, " has ", json::serialize(found).substr(0, 1000));
  return found;
}

Strings User::logged(const std::string& query) const {
  Strings ids;
  for (std::uint64_t next = 0;;) {
    const json::value page = get(fmt::format("events?limit=1000&since_seq={}&{}", next, query));
    for (const json::value& event : page.at("items").as_array())
      ids.push_back(text(event.at("ID")));
    if (!page.at("has_more").as_bool()) return ids;
    next = number(page.at("next_seq"));
  }
}

std::uint64_t User::figure(const std::string& subscription, const char* name) const {
  const json::value status = get("/v1/status");
  for (const json::value& report : status.at("subscriptions").as_array()) {
    if (text(report.at("id")) == subscription) return number(report.at(name));
  }
  throw std::runtime_error("the status lacks the subscription");
}

bool User::reaches(const std::string& subscription, const char* name, std::uint64_t value) const {
  const bool has_come = eventually([&] { return figure(subscription, name) == value; }, 60s);
  if (!has_come) MESSAGE(std::string(name), " is ", figure(subscription, name), " and not ", value);
  return has_come;
}

User User::with_role(const std::string& role, json::object more) const {
  more["role"] = role;
  return {service, text(post("/v1/keys", more, 201).at("key"))};
}

rig::Outcome User::run(Strings arguments, std::string_view input) const {
  rig::Command command = busway_command(std::move(arguments));
  command.environment = {"BUSWAY_KEY=" + key, "BUSWAY_SERVER=" + service.url()};
  return rig::run(command, input);
}

Site::Site(Mode given, Strings flags, int node_count)
    : Deployment(given, {with_quick_retries(std::move(flags)), node_count}) {}

Site::~Site() {
  if (std::uncaught_exceptions() > 0)
    fmt::print(stderr, "the service said:\n{}", log().substr(0, 4000));
}

User Site::new_tenant(const std::string& name) const {
  admin.post("/v1/tenants", {{"name", name}}, 201);
  return admin.with_role("owner", {{"tenant", name}});
}

std::string envelope(int number, std::string_view type, std::size_t bytes) {
  return fmt::format(
      R"({{"ID":"{0}","Type":"{1}","Source":"test","Time":"2026-06-01T12:00:00Z","Payload":{{"n":{0},"pad":"{2}"}}}})",
      number, type, std::string(bytes, 'x'));
}

std::string envelopes(int first, int last, std::string_view type, std::size_t bytes) {
  std::string lines;
  for (int i = first; i < last; ++i) lines += envelope(i, type, bytes) + '\n';
  return lines;
}

std::string audit_record(const std::string& id, int seq) {
  return fmt::format(
      R"({{"ID":"{0}","Type":"audit.recorded","Source":"ledger","Time":"2026-06-01T12:00:00Z","Payload":)"
      R"({{"EventID":"{0}","Seq":{1},"OccurredAt":"2026-06-01T12:00:00Z","Payload":"AAH/"}}}})",
      id, seq);
}

std::string finding(const std::string& id) {
  return fmt::format(
      R"({{"ID":"{}","Type":"finding.reported","Source":"scanner","Payload":{{"Title":"\u0074","Extra":1.50,"Kind":"k",)"
      R"("Severity":"low","SubjectKind":"a","SubjectRef":"b","OccurredAt":"2026-06-01T14:00:00.10+02:00"}}}})",
      id);
}

void check_refused(const http::Response& response, int status,
                   std::initializer_list<std::string_view> parts) {
  const json::value error = json_of(response, status).at("error");
  CHECK(!text(error.at("code")).empty());
  check_mentions(text(error.at("message")), parts);
}

bool is_stored_in(const std::string& folder, std::string_view part) {
  REQUIRE(std::filesystem::is_directory(folder));
  for (;;) {
    try {
      return std::ranges::any_of(
          std::filesystem::recursive_directory_iterator(folder), [&](const auto& file) {
            return file.is_regular_file() && contains(rig::read_file(file.path()), part);
          });
    } catch (const std::filesystem::filesystem_error& error) {
      // The server removed a folder during the walk. Only a complete walk shows that the text is
      // absent.
      if (error.code() != std::errc::no_such_file_or_directory) throw;
    }
  }
}

}  // namespace busway::test
