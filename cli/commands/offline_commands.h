#pragma once

#include <string>
#include <vector>

#include "cli/common/output.h"

// The commands that need neither a bus nor a service. Each throws on failure.
namespace busway::cli {

struct CatalogArguments {
  std::string channel;
  bool markdown = false;
};
void show_catalog(const CatalogArguments& arguments, const OutputOptions& output);
void show_asyncapi();

void validate(const std::vector<std::string>& files, const OutputOptions& output);
/// `format` is cloudevents, a3s or envelope.
void convert(const std::vector<std::string>& files, const std::string& format);

}  // namespace busway::cli
