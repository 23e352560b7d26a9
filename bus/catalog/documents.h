#pragma once

#include <boost/json/value.hpp>

#include <string>

#include <busway/catalog.h>

// Descriptions of the catalog, for people and for tools.
namespace busway {

std::string_view name_of(Transport transport);
/// Describes a field's type and rules in a few words.
std::string describe_rules(const FieldSpec& field);

/// Describes a channel's name, transport, stability and permission. `with_schema` adds the JSON
/// Schema of its payload.
boost::json::value describe_channel(const ChannelSpec& channel, bool with_schema);

/// The catalog as an AsyncAPI 3.0 document.
boost::json::value asyncapi_document();

/// The text of docs/catalog.md.
std::string catalog_reference();

}  // namespace busway
