#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include <busway/cloudevents.h>

#include "bus/cloudevents/syntax.h"
#include "bus/event/event_json.h"

// Events from here are borrowed, as those of EventWire::encode are.
namespace busway::cloudevents {

struct Attribute {
  std::string_view name;
  /// An integer or boolean is its JSON text.
  std::string_view value;
  Kind kind = Kind::text;
};

struct Data {
  enum class Form : std::uint8_t { absent, json, text, base64, body };

  Form form = Form::absent;
  /// JSON text, a string's content, decoded bytes, or a binary mode's body.
  std::string_view bytes{};
};

/// What every mode's reader ends in.
Event assemble(std::span<const Attribute> attributes, Data data, const Reading& reading);

Event read_structured(std::string_view text, const Reading& reading = {});

enum class Protocol : std::uint8_t { http, nats };
Event read_binary(const Headers& headers, std::string_view body, Protocol protocol,
                  const Reading& reading = {});

enum class Announced : std::uint8_t { nothing, binary, structured, batch };
/// The mode that the headers claim. Throws Error on `ce-` headers without `ce-specversion`, unless
/// Content-Type names another mode.
Announced announced_mode(const Headers& headers);

/// Whether the text is an object with a `specversion`.
bool has_specversion(std::string_view text);

/// A JSON envelope, or a CloudEvent when the object has a `specversion`.
Event read_either(std::string_view text, const Reading& reading = {});

}  // namespace busway::cloudevents
