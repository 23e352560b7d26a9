#include "service/config/config_snapshot.h"

#include <boost/json.hpp>

#include "base/crypto.h"

namespace busway::service {
namespace {

// Version 0.1.0 read every schema as one without `$schema` is read now, so it has stored schemas
// that their own `$schema` does not allow. Returns such a schema without that member.
std::string without_stated_draft(std::string_view json_schema) {
  boost::json::parse_options options;
  options.max_depth = max_json_depth;
  boost::json::value schema = boost::json::parse(json_schema, {}, options);
  if (schema.is_object()) schema.get_object().erase("$schema");
  return boost::json::serialize(schema);
}

template <class Stored, class Value, class... More>
void put(ById<Value>& values, std::string_view id, const std::string& bytes, const More&... more) {
  if (bytes.empty()) {
    values.erase(std::string(id));
  } else {
    values[std::string(id)] = std::make_shared<const Value>(decode<Stored>(bytes), more...);
  }
}

void apply(Tenant& tenant, std::string_view kind, std::string_view id, const Record& record,
           const SecretCipher& cipher) {
  const std::string& value = record.value;
  if (kind == "key") {
    put<stored::Key>(tenant.keys, id, value);
  } else if (kind == "policy") {
    put<stored::Policy>(tenant.policies, id, value);
  } else if (kind == "subscription") {
    put<Webhook>(tenant.webhooks, id, value);
    put<Webhook>(tenant.secrets, id, value, cipher);
  } else if (kind == "overflow") {
    tenant.overflow =
        value.empty()
            ? nullptr
            : std::make_shared<stored::OverflowState>(decode<stored::OverflowState>(value));
  } else if (kind == "horizon") {
    // Earlier versions stored this to make space in the log, which the overflow does now.
  } else if (kind != "type") {
    // An unknown record might forbid something, so it is not safe to skip it.
    fail(ErrorCode::unavailable, "the record {} is of a kind that this version does not know",
         printable(record.key));
  } else if (value.empty()) {
    std::erase_if(tenant.types,
                  [&](const auto& type) { return tenant.key_of_type(type.first) == record.key; });
  } else {
    put<stored::Type>(tenant.types, decode<stored::Type>(value).type(), value);
  }
}

}  // namespace

Secrets::Secrets(const Webhook& webhook, const SecretCipher& cipher)
    : signing(cipher.open(webhook.sealed_secret(), webhook.id())) {
  if (!webhook.sealed_old_secret().empty())
    old_signing = cipher.open(webhook.sealed_old_secret(), webhook.id());
  if (webhook.sealed_headers().empty()) return;
  const std::optional<std::string> lines = cipher.open(webhook.sealed_headers(), webhook.id());
  if (!lines) {
    signing.reset();
    return;
  }
  for (const std::string_view line : split(*lines, '\n')) header_lines.emplace_back(line);
}

TypeRules::TypeRules(stored::Type given) : record(std::move(given)) {
  // These versions may have been registered under another compatibility mode, so they are not
  // checked again.
  registry.configure(record.type(), {.compatibility = Compatibility::none});
  for (const stored::Type::Version& version : record.versions()) {
    Schema schema{record.type(),
                  version.version(),
                  {version.required().begin(), version.required().end()},
                  version.json_schema(),
                  version.description(),
                  {version.documents().begin(), version.documents().end()},
                  version.descriptor_set(),
                  version.message()};
    try {
      registry.add(schema);
    } catch (const Error&) {
      schema.json_schema = without_stated_draft(schema.json_schema);
      registry.add(schema);
    }
  }
}

std::string Tenant::key_of_type(std::string_view type) const {
  return key_of("type", hex(sha256(type).substr(0, 16)));
}

std::optional<Event> Tenant::with_json_payload(const Event& event) const {
  const TypeRules* rules = event.content_type().empty() ? nullptr : find_in(types, event.type());
  return rules == nullptr ? std::nullopt : rules->registry.with_json_payload(event);
}

std::string key_of_tenant(std::string_view name) { return "tenant." + hex(name); }

const Tenant* ConfigSnapshot::named(std::string_view name) const {
  const stored::Tenant* registration = find_in(registrations_, key_of_tenant(name));
  return registration == nullptr ? nullptr : with_id(registration->id());
}

const Tenant& ConfigSnapshot::require(std::string_view name) const {
  const Tenant* tenant = named(name);
  if (tenant == nullptr) {
    throw Refusal(404, ErrorCode::not_found, "there is no tenant " + quote(name),
                  {.unknown_tenant = std::string(name)});
  }
  return *tenant;
}

const Tenant* ConfigSnapshot::with_id(std::string_view id) const {
  const Tenant* tenant = find_in(tenants_, id);
  return tenant == nullptr || tenant->name.empty() ? nullptr : tenant;
}

std::vector<const Tenant*> ConfigSnapshot::tenants() const {
  std::vector<const Tenant*> found;
  for (const auto& [key, registration] : registrations_) {
    if (const Tenant* tenant = with_id(registration->id())) found.push_back(tenant);
  }
  return found;
}

ConfigSnapshot ConfigSnapshot::with(const std::vector<Record>& changes,
                                    const SecretCipher& cipher) const {
  ConfigSnapshot next = *this;
  std::map<std::string_view, std::shared_ptr<Tenant>> copies;
  const auto changing = [&](std::string_view id) -> Tenant& {
    if (const auto found = copies.find(id); found != copies.end()) return *found->second;
    const Tenant* before = find_in(next.tenants_, id);
    const auto copy =
        std::make_shared<Tenant>(before == nullptr ? Tenant{std::string(id)} : *before);
    next.tenants_[copy->id] = copy;
    return *(copies[copy->id] = copy);
  };
  for (const Record& record : changes) {
    std::string_view key = record.key;
    if (const std::string_view prefix = take_until(key, '.'); prefix != "tenant") {
      const std::string_view kind = take_until(key, '.');
      apply(changing(prefix), kind, key, record, cipher);
      continue;
    }
    if (const auto* before = find_in(next.registrations_, record.key))
      changing(before->id()).name.clear();
    put<stored::Tenant>(next.registrations_, record.key, record.value);
    const stored::Tenant* now = find_in(next.registrations_, record.key);
    if (now == nullptr || now->deleted() != 0) continue;
    changing(now->id()).name = now->name();
    changing(now->id()).created = now->created();
  }
  for (const auto& [id, copy] : copies) {
    // The records of a deleted tenant are purged without tombstones, so the tenant is dropped here.
    if (copy->name.empty() && with_id(id) != nullptr) next.tenants_.erase(copy->id);
  }
  return next;
}

}  // namespace busway::service
