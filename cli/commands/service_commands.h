#pragma once

#include <optional>
#include <string>
#include <utility>
#include <vector>

#include <busway/service.h>

#include "cli/common/bus_or_service.h"
#include "cli/common/output.h"

// The commands that run a service or call one. Each is in the file of its name, and throws on
// failure.
namespace busway::cli {

inline constexpr const char* default_data_folder = "busway-data";

struct ServeArguments {
  bool single_node = false;
  /// The options that flags set directly. The members below still need to be read or parsed.
  ServiceOptions options;
  std::string data = default_data_folder;
  std::string admin_key_file;
  std::string master_key_file;
  std::string state_credentials_file;
  std::vector<std::string> retry_ladder;
  std::string suspend_after;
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

/// What each action of `tenants`, `keys`, `schemas` and `webhooks` is given.
struct ActionArguments {
  const Target& target;
  const OutputOptions& output;
  /// The name or ID of what it acts on.
  std::string id{};

  client::KeyRequest key{};
  client::SchemaRequest schema{};
  std::string json_schema_file{};
  std::vector<std::string> document_files{};
  std::string descriptor_set_file{};
  bool is_pull = false;
  client::SubscriptionRequest subscription{};
  client::ReplayRequest replay{};
  std::string keep_old{};
  std::string delivery_status{};
};

void list_tenants(const ActionArguments& arguments);
void create_tenant(const ActionArguments& arguments);
void delete_tenant(const ActionArguments& arguments);

void list_keys(const ActionArguments& arguments);
void create_key(const ActionArguments& arguments);
void delete_key(const ActionArguments& arguments);
void reseal(const ActionArguments& arguments);

void list_schemas(const ActionArguments& arguments);
void create_schema(const ActionArguments& arguments);
void show_schema(const ActionArguments& arguments);
void delete_schema(const ActionArguments& arguments);

void list_webhooks(const ActionArguments& arguments);
void create_webhook(const ActionArguments& arguments);
void show_webhook(const ActionArguments& arguments);
void update_webhook(const ActionArguments& arguments);
void delete_webhook(const ActionArguments& arguments);
void rotate_webhook(const ActionArguments& arguments);
void test_webhook(const ActionArguments& arguments);
void replay_webhook(const ActionArguments& arguments);
void list_deliveries(const ActionArguments& arguments);
void list_gaps(const ActionArguments& arguments);
void redeliver(const ActionArguments& arguments);

}  // namespace busway::cli
