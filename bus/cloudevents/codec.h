#pragma once

#include <optional>
#include <string>
#include <string_view>

#include <busway/cloudevents.h>

#include "bus/encoding/json_envelope.h"

// Reading and writing CloudEvents without allocating an event. The readers return borrowed events,
// like encode_event, and throw Error.
namespace busway::cloudevents {

/// Reads structured mode, where the whole CloudEvent is one JSON object.
Event read_structured(std::string_view text, const ReadOptions& options = {});

enum class Protocol : std::uint8_t { http, nats };
/// Reads binary mode, where the attributes are headers and the data is the body.
Event read_binary(const Headers& headers, std::string_view body, Protocol protocol,
                  const ReadOptions& options = {});

enum class Announced : std::uint8_t { nothing, binary, structured, batch };
/// Returns the mode that the headers declare. Throws Error if there are `ce-` headers but no
/// `ce-specversion`, unless Content-Type declares another mode.
Announced announced_mode(const Headers& headers);

/// Whether the text is an object with a `specversion`.
bool has_specversion(std::string_view text);

/// Reads a CloudEvent if the object has a `specversion`, and otherwise a JSON envelope.
Event read_either(std::string_view text, const ReadOptions& options = {});

/// Appends the event in structured mode. If `seq` is given, it is written as the extension
/// `sequence`, and the event's own `sequence` and `sequencetype` move into `buswayextra`.
void append_structured(std::string& out, const Event& event, Dialect dialect,
                       std::optional<std::uint64_t> seq = {});
HttpMessage write_binary(const Event& event);

}  // namespace busway::cloudevents
