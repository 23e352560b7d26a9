#include <fmt/format.h>

#include "base/text.h"
#include "cli/output.h"
#include "cli/remote.h"
#include "cli/service_commands.h"

namespace busway::cli {
namespace {

class Letters {
 public:
  Letters(const Target& target, const LetterArguments& arguments)
      : remote_(target),
        arguments_(arguments),
        status_(arguments.denied ? "denied" : "dead"),
        subscription_(arguments.subscriber.empty() ? ""
                                                   : remote_.subscription(arguments.subscriber)) {}

  json::array list() {
    const std::string path = fmt::format("{}/dead-letters?subscription={}&status={}", module_path,
                                         subscription_, status_);
    if (arguments_.id.empty())
      return arguments_.limit ? remote_.list(path, *arguments_.limit) : remote_.list(path);
    for (const json::value& letter : remote_.list(path)) {
      if (letter.at("id").as_string() == arguments_.id)
        return json::array(1, letter);  // NOLINT(*-braced-init-list)
    }
    throw std::runtime_error("there is no dead letter " + quote(arguments_.id));
  }

  [[nodiscard]] bool are_picked() const { return !arguments_.id.empty() || arguments_.limit; }

  /// `path` has {} for the ID.
  std::uint64_t act_on_each(const json::array& letters, const std::string& method,
                            std::string_view path) {
    for (const json::value& letter : letters)
      remote_.call(method, module_path + fmt::format(fmt::runtime(path), cell(letter.at("id"))));
    return letters.size();
  }

  struct Counted {
    std::uint64_t total = 0;
    /// A request body for each subscription, which leaves out letters that arrive later.
    std::vector<json::object> choices;
  };

  Counted count(const std::string& action) {
    Counted present;
    const json::value status = remote_.call("GET", "/v1/status");
    for (const json::value& report : status.at("subscriptions").as_array()) {
      const std::string id = cell(report.at("id"));
      if (report.at(status_) == 0 || (!subscription_.empty() && id != subscription_)) continue;
      const json::value answer =
          post(action, {{"subscription", id}, {"status", status_}, {"dry_run", true}});
      present.total += answer.at("count").to_number<std::uint64_t>();
      present.choices.push_back(
          {{"subscription", id}, {"status", status_}, {"through", answer.at("through")}});
    }
    return present;
  }

  std::uint64_t act_on_all(const Counted& present, const std::string& action) {
    std::uint64_t total = 0;
    for (const json::object& choice : present.choices)
      total += post(action, choice).at("count").to_number<std::uint64_t>();
    return total;
  }

 private:
  json::value post(const std::string& action, const json::object& body) {
    return remote_.call("POST", fmt::format("{}/dead-letters/{}", module_path, action), body);
  }

  Remote remote_;
  const LetterArguments& arguments_;
  const std::string status_;
  const std::string subscription_;
};

}  // namespace

void list_dead_deliveries(const Target& target, const LetterArguments& arguments,
                          const Manner& manner) {
  print_deliveries(Letters(target, arguments).list(), manner);
}

void redrive_dead_deliveries(const Target& target, const LetterArguments& arguments,
                             const Manner& manner) {
  Letters letters(target, arguments);
  const std::uint64_t count =
      letters.are_picked() ? letters.act_on_each(letters.list(), "POST", "/deliveries/{}/redeliver")
                           : letters.act_on_all(letters.count("redrive"), "redrive");
  print_letter_count(count, "redriven", manner.json);
}

void purge_dead_deliveries(const Target& target, const LetterArguments& arguments,
                           const Manner& manner) {
  Letters letters(target, arguments);
  // Those that arrive while the question is open were not agreed to.
  const json::array picked = letters.are_picked() ? letters.list() : json::array();
  const auto present = letters.are_picked() ? Letters::Counted() : letters.count("purge");
  std::uint64_t count = picked.size() + present.total;
  if (count > 0 && !manner.yes)
    confirm(fmt::format("Discard {} for good?", counted(count, "dead letter")));
  count = letters.act_on_each(picked, "DELETE", "/dead-letters/{}") +
          letters.act_on_all(present, "purge");
  print_letter_count(count, "purged", manner.json);
}

}  // namespace busway::cli
