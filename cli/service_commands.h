#pragma once

#include <boost/json/object.hpp>

#include <string>
#include <vector>

#include <busway/service.h>

#include "cli/commands.h"

// The commands that run a service or call one.
namespace busway::cli {

inline constexpr const char* default_data_folder = "busway-data";

struct ServeArguments {
  bool single_node = false;
  /// What needs no more reading.
  ServiceOptions options;
  std::string data = default_data_folder;
  std::string admin_key_file;
  std::string master_key_file;
  std::string state_credentials_file;
  std::vector<std::string> retry_ladder;
  std::string retention;
};
void serve(const Target& target, const ServeArguments& arguments);

struct BackupArguments {
  std::string data = default_data_folder;
  std::string folder;
};
void backup(const BackupArguments& arguments);

struct ListenArguments {
  std::string address = "127.0.0.1:9000";
  std::vector<std::string> channels;
  std::optional<std::uint64_t> count;
};
void listen(const Target& target, const ListenArguments& arguments);

void pub_to_service(const Target& target, const PubArguments& arguments);
void sub_from_service(const Target& target, const SubArguments& arguments);
void service_status(const Target& target, const StatusArguments& arguments, const Manner& manner);

void list_dead_deliveries(const Target& target, const LetterArguments& arguments,
                          const Manner& manner);
void redrive_dead_deliveries(const Target& target, const LetterArguments& arguments,
                             const Manner& manner);
void purge_dead_deliveries(const Target& target, const LetterArguments& arguments,
                           const Manner& manner);

/// What each action of `tenants`, `keys`, `schemas` and `webhooks` is given.
struct Order {
  const Target& target;
  const Manner& manner;
  /// The name or ID of what it acts on.
  std::string subject{};
  /// Its options, under their names in the API.
  boost::json::object fields{};
};

void list_tenants(const Order& order);
void create_tenant(const Order& order);
void delete_tenant(const Order& order);

void list_keys(const Order& order);
void create_key(const Order& order);
void delete_key(const Order& order);
void reseal(const Order& order);

void list_schemas(const Order& order);
void add_schema(const Order& order);
void show_schema(const Order& order);
void delete_schema(const Order& order);

void list_webhooks(const Order& order);
void create_webhook(const Order& order);
void show_webhook(const Order& order);
void update_webhook(const Order& order);
void delete_webhook(const Order& order);
void rotate_webhook(const Order& order);
void test_webhook(const Order& order);
void replay_webhook(const Order& order);
void list_deliveries(const Order& order);
void redeliver(const Order& order);

/// The JSON of a file of lines such as "Authorization: Bearer ...".
boost::json::object read_header_file(const std::string& file);

}  // namespace busway::cli
