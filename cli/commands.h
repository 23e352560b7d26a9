#pragma once

#include <cstdint>
#include <optional>
#include <stdexcept>
#include <string>
#include <vector>

#include <busway/error.h>

#include "cli/target.h"

// Each command throws on failure. main.cc turns that into a message and an exit status.
namespace busway::cli {

/// The command line itself is wrong.
class WrongCall : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

/// Runs a check of the arguments, and turns its Error into a WrongCall.
template <class Function>
void check_call(Function check) {
  try {
    check();
  } catch (const Error& error) {
    throw WrongCall(error.what());
  }
}

void demo(const Target& target);

struct PubArguments {
  std::vector<std::string> files;
  /// When set, the input holds bare payloads.
  std::string type;
  /// These two fill in what an event leaves empty.
  std::string tenant;
  std::string source;
};
void pub(const Target& target, const PubArguments& arguments);

struct SubArguments {
  std::vector<std::string> channels;
  std::string name;
  std::string tenant;
  std::string from;
  bool from_start = false;
  bool exclusive = false;
  bool join = false;
  std::optional<std::uint64_t> count;
};
void sub(const Target& target, const SubArguments& arguments);

/// How a command talks to whoever runs it.
struct Manner {
  bool json = false;
  /// Skips the question before events are discarded.
  bool yes = false;
};

struct CatalogArguments {
  std::string channel;
  bool markdown = false;
};
void show_catalog(const CatalogArguments& arguments, const Manner& manner);
void show_asyncapi();

void validate(const std::vector<std::string>& files, const Manner& manner);
/// `format` is cloudevents, a3s or envelope.
void convert(const std::vector<std::string>& files, const std::string& format);

struct StatusArguments {
  std::optional<std::uint64_t> resize;
  std::optional<std::uint64_t> resize_dead;
  /// A duration, or "unlimited".
  std::string history;
};
void status(const Target& target, const StatusArguments& arguments, const Manner& manner);

void list_subscribers(const Target& target, const Manner& manner);
void delete_subscriber(const Target& target, const std::string& name, const Manner& manner);
void skip_backlog(const Target& target, const std::string& name, const Manner& manner);
void drop_channel(const Target& target, const std::string& name, const std::string& channel,
                  const Manner& manner);

struct LetterArguments {
  std::string subscriber;
  std::string id;
  std::optional<std::size_t> limit;
  bool denied = false;
};
void list_dead_letters(const Target& target, const LetterArguments& arguments,
                       const Manner& manner);
void redrive_dead_letters(const Target& target, const LetterArguments& arguments,
                          const Manner& manner);
void purge_dead_letters(const Target& target, const LetterArguments& arguments,
                        const Manner& manner);

}  // namespace busway::cli
