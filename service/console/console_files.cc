#include "service/console/console_files.h"

#include <map>

#include "service/common/embedded_file.h"

namespace busway::service {

std::optional<http::Response> console_file(std::string_view path) {
#include "service/console/console_embedded.h"
  static const std::map<std::string_view, std::string_view> types{
      {".html", "text/html; charset=utf-8"},
      {".css", "text/css; charset=utf-8"},
      {".js", "text/javascript; charset=utf-8"},
      {".svg", "image/svg+xml"}};
  if (path != "/" && !path.starts_with("/console/")) return {};
  const std::string_view name = path == "/" ? "console/index.html" : path.substr(1);
  const auto* const file = std::ranges::find(files, name, &EmbeddedFile::path);
  if (file == std::end(files)) return {};
  return http::Response{.body = std::string(file->content),
                        .content_type = types.at(name.substr(name.rfind('.'))),
                        .headers = {{"Content-Security-Policy",
                                     "default-src 'none'; script-src 'self'; style-src 'self'; "
                                     "img-src 'self'; connect-src 'self'; "
                                     "base-uri 'none'; form-action 'none'; frame-ancestors 'none'; "
                                     "require-trusted-types-for 'script'"},
                                    {"X-Content-Type-Options", "nosniff"},
                                    {"Referrer-Policy", "no-referrer"},
                                    {"Cache-Control", "no-cache"}}};
}

}  // namespace busway::service
