#include <busway/admin.h>

#include "base/fail.h"
#include "bindings/admin/history_queries.h"
#include "bindings/journal/journal_admin.h"
#include "bindings/nats/nats_admin.h"
#include "bus/delivery/binding.h"

namespace busway {

Admin::Admin(std::string_view address, BusOptions options)
    : first_key_id_(StorageCodec(options.encryption_keys).first_key_id()) {
  const auto shared = std::make_shared<const BusOptions>(std::move(options));
  backend_ = address.starts_with("file:") ? journal::open_admin(address, shared)
                                          : nats::open_admin(address, shared);
}

Admin::~Admin() = default;

std::unique_ptr<Admin> Admin::of(Bus& bus) {
  const Binding* binding = binding_of(bus);
  if (binding == nullptr || binding->admin_address().empty()) return nullptr;
  BusOptions options = binding->options();
  options.logger = nullptr;
  options.jetstream.on_state_change = nullptr;
  return std::make_unique<Admin>(binding->admin_address(), std::move(options));
}

void Admin::set_history(std::optional<std::chrono::milliseconds> history) {
  if (history && history->count() < 0) refuse("history cannot be negative");
  backend_->set_history(history);
}

bool Admin::is_compressed() { return backend_->encoding().compress; }

std::string Admin::encryption_key_id() { return backend_->encoding().key_id; }

void Admin::encrypt() {
  if (first_key_id_.empty())
    refuse(
        "there is no key to encrypt with; give one in encryption_keys or BUSWAY_ENCRYPTION_KEYS");
  backend_->encrypt_with(first_key_id_);
}

std::uint64_t Admin::retry_parked_key(std::string_view group, std::string_view key) {
  return backend_->act_on_parked_key(group, key, ParkedKeyAction::retry_now);
}

std::uint64_t Admin::dead_letter_parked_key(std::string_view group, std::string_view key) {
  return backend_->act_on_parked_key(group, key, ParkedKeyAction::dead_letter);
}

std::vector<StreamStatus> Admin::streams() { return backend_->streams(); }

std::vector<NameStatus> Admin::names() { return backend_->names(); }

std::uint64_t Admin::dead_letter_count() { return backend_->dead_letter_count(); }

std::vector<DeadLetter> Admin::dead_letters(const DeadLetterQuery& query) {
  return backend_->dead_letters(query);
}

std::uint64_t Admin::scheduled_count() { return backend_->scheduled_count(); }

std::vector<std::string> Admin::channels_of(std::string_view name) {
  return backend_->channels_of(name);
}

bool Admin::is_running(std::string_view name) { return backend_->is_running(name); }

std::map<std::string, std::size_t> Admin::members() { return backend_->members(); }

std::vector<FoundEvent> Admin::find(std::string_view id,
                                    const std::function<void(double)>& on_progress) {
  return find_event(*backend_, id, on_progress);
}

std::vector<StoredEvent> Admin::peek(std::string_view name, std::size_t limit) {
  return peek_backlog(*backend_, name, limit);
}

std::uint64_t Admin::rewind(std::string_view name, const Start::Point& to) {
  return rewind_group(*backend_, name, to, /*is_preview=*/false);
}

std::uint64_t Admin::preview_rewind(std::string_view name, const Start::Point& to) {
  return rewind_group(*backend_, name, to, /*is_preview=*/true);
}

std::optional<std::chrono::milliseconds> Admin::history() { return backend_->history(); }

void Admin::set_compression(bool compress) { backend_->set_compression(compress); }

std::uint64_t Admin::owed(std::string_view name, std::string_view channel) {
  return backend_->owed(name, channel);
}

std::vector<ParkedKey> Admin::parked_keys(std::string_view group) {
  return backend_->parked_keys(group);
}

std::uint64_t Admin::delete_name(std::string_view name) { return backend_->delete_name(name); }

std::uint64_t Admin::drop_channel(std::string_view name, std::string_view channel) {
  return backend_->drop_channel(name, channel);
}

std::uint64_t Admin::skip_backlog(std::string_view name) { return backend_->skip_backlog(name); }

void Admin::resize(std::uint64_t bytes, Stream which) { backend_->resize(bytes, which); }

void Admin::erase_namespace() { backend_->erase_namespace(); }

}  // namespace busway
