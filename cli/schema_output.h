#pragma once

#include <string>

#include "cli/remote.h"

// Prints a service's schemas from the text of its answers, so that their numbers stay as written.
namespace busway::cli {

/// Makes a request that is answered with one schema, and prints it as print_item would.
void print_schema(Remote remote, const http::Request& request, const Manner& manner);

/// Prints every schema of the tenant, as one JSON array.
void print_schemas_as_json(Remote remote);

}  // namespace busway::cli
