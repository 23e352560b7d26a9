#pragma once

#include <boost/json.hpp>

#include <limits>
#include <string>
#include <vector>

#include "cli/commands.h"
#include "http/client.h"

namespace busway::cli {

namespace json = boost::json;

inline const std::string module_path = "/v1/m/eventing";

/// A service's API. A refusal is an Error with the service's message.
class Remote {
 public:
  /// Throws WrongCall when there is no key.
  explicit Remote(const Target& target);

  /// Null for an answer without a body.
  json::value call(const std::string& method, const std::string& path,
                   const json::object& body = {});
  /// The items of every page, up to the limit.
  json::array list(const std::string& path,
                   std::size_t limit = std::numeric_limits<std::size_t>::max());
  /// The ID of the subscription that has this ID or name.
  std::string subscription(const std::string& id_or_name);

  http::Client client;
};

/// A field as a table shows it.
std::string cell(const json::value& value);
/// As JSON, or as a table of these fields.
void print_items(const json::array& items, const std::vector<std::string>& fields,
                 const Manner& manner);
/// As JSON, or a field a line.
void print_item(const json::value& item, const Manner& manner);
void print_deliveries(const json::array& items, const Manner& manner);

}  // namespace busway::cli
