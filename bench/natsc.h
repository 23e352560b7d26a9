#pragma once

#include <nats/nats.h>

#include <stdexcept>
#include <string>

// What the baselines that use nats.c share.
namespace busway::bench {

inline void require(natsStatus status) {
  if (status == NATS_OK) return;
  const char* detail = nats_GetLastError(nullptr);
  throw std::runtime_error(std::string("nats.c: ") +
                           (detail != nullptr ? detail : natsStatus_GetText(status)));
}

/// Creates a stream with the settings of Busway's own, and with three replicas where possible.
inline void add_stream(jsCtx* context, const std::string& name, const std::string& filter) {
  const char* subjects = filter.c_str();
  jsStreamConfig config;
  jsStreamConfig_Init(&config);
  config.Name = name.c_str();
  config.Subjects = &subjects;
  config.SubjectsLen = 1;
  config.Storage = js_FileStorage;
  config.Discard = js_DiscardNew;
  config.MaxBytes = std::int64_t{4} << 30;
  config.Replicas = 3;
  if (js_AddStream(nullptr, context, &config, nullptr, nullptr) == NATS_OK) return;
  config.Replicas = 1;
  require(js_AddStream(nullptr, context, &config, nullptr, nullptr));
}

}  // namespace busway::bench
