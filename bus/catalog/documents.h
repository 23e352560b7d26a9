#pragma once

#include <boost/json/value.hpp>

#include <string>

#include <busway/catalog.h>

// The catalog, for people and for tools.
namespace busway {

std::string_view name_of(Transport transport);
/// A field's kind and rules in a few words.
std::string describe_rules(const FieldSpec& field);

/// Name, transport, stability and permission; `with_schema` adds the payload's JSON Schema.
boost::json::value describe_channel(const ChannelSpec& channel, bool with_schema);

/// AsyncAPI 3.0.
boost::json::value asyncapi_document();

/// The page docs/catalog.md.
std::string catalog_reference();

}  // namespace busway
