#include "service/store/growing_stream.h"

#include "jetstream/provision.h"

namespace busway::service {
namespace {

constexpr std::uint64_t first_stream_bytes = 2 * mebibyte;
// Each node leaves space for this many writes like its own, since others may be writing at once.
constexpr std::uint64_t concurrent_writes = 3;

// The space that every write leaves free. It covers what the other nodes store on their credit.
std::uint64_t margin_for(std::uint64_t used) { return std::max<std::uint64_t>(mebibyte, used / 8); }

[[noreturn]] void refuse_for_space(const std::string& stream, std::uint64_t size) {
  throw Refusal(507, ErrorCode::full,
                fmt::format("the NATS server has no space to give the stream {} {} KiB; raise the "
                            "server's max_file_store or the account's max_file, or delete a tenant",
                            stream, size / 1024));
}

}  // namespace

GrowingStream::GrowingStream(Streams& streams, std::string_view kind, const std::string& tenant,
                             std::uint64_t ceiling)
    : Stream(streams.locate(kind, tenant)),
      streams_(streams),
      kind_(kind),
      tenant_(tenant),
      ceiling_(ceiling) {}

void GrowingStream::create() {
  try {
    streams_.ensure_stream(kind_, tenant_, first_stream_bytes);
  } catch (const Error& error) {
    if (error.code() == ErrorCode::full) refuse_for_space(name, first_stream_bytes);
    throw;
  }
}

void GrowingStream::reserve(std::size_t messages, std::uint64_t bytes) {
  bytes += messages * message_overhead;
  const MutexLock lock(mutex_);
  if (size_ >= ceiling_) return;
  if (bytes <= credit_) {
    credit_ -= bytes;
    return;
  }
  const jetstream::StreamInfo info = streams_.api().stream(name);
  size_ = info.max_bytes.value_or(ceiling_);
  grow(info, bytes);
  if (size_ >= ceiling_) return;
  if (info.bytes + bytes > size_) {
    credit_ = 0;
    refuse_for_space(name, info.bytes + bytes);
  }
  credit_ = std::min(margin_for(info.bytes), size_ - info.bytes - bytes) / 4;
}

void GrowingStream::grow(const jetstream::StreamInfo& info, std::uint64_t bytes) {
  const std::uint64_t margin = margin_for(info.bytes);
  const std::uint64_t needed = info.bytes + concurrent_writes * bytes + margin;
  if (size_ >= std::min(needed, ceiling_) || Clock::now() < next_resize_) return;
  // Without the lock, one node's resize could arrive after another's larger one, and undo it.
  StoreLock lock(*streams_.locks, kind_ + '_' + tenant_, streams_.context().stop);
  for (const std::uint64_t wanted : {needed + 2 * margin, info.bytes + bytes + margin / 8}) {
    const std::uint64_t size = std::min(wanted, ceiling_);
    if (size <= size_) break;
    if (try_resize(size, lock)) {
      size_ = size;
      return;
    }
  }
  next_resize_ = deadline_after(1s);
}

bool GrowingStream::try_resize(std::uint64_t size, StoreLock& lock) {
  try {
    jetstream::Api(streams_.connection, {lock.deadline(), streams_.context().stop})
        .enlarge_stream(name, size);
    return true;
  } catch (const jetstream::ApiError& error) {
    if (!jetstream::is_about_storage(error)) throw;
    return false;
  } catch (const Error&) {
    lock.abandon();
    throw;
  }
}

bool GrowingStream::could_grow_by(std::uint64_t bytes) {
  const MutexLock lock(mutex_);
  StoreLock resizing(*streams_.locks, kind_ + '_' + tenant_, streams_.context().stop);
  const std::optional<std::uint64_t> size = streams_.api().stream(name).max_bytes;
  if (!size) return true;
  if (!try_resize(*size + bytes, resizing)) return false;
  lower_size(*size, resizing);
  return true;
}

void GrowingStream::shrink() {
  const MutexLock lock(mutex_);
  const auto size_for = [](const jetstream::StreamInfo& info) {
    return info.bytes + 2 * margin_for(info.bytes);
  };
  const jetstream::StreamInfo info = streams_.api().stream(name);
  if (info.max_bytes.value_or(0) <= 2 * size_for(info)) return;
  StoreLock resizing(*streams_.locks, kind_ + '_' + tenant_, streams_.context().stop);
  lower_size(size_for(streams_.api().stream(name)), resizing);
}

void GrowingStream::lower_size(std::uint64_t size, StoreLock& lock) {
  size_ = credit_ = 0;
  try {
    jetstream::Api(streams_.connection, {lock.deadline(), streams_.context().stop})
        .resize_stream(name, size);
  } catch (const Error&) {
    lock.abandon();
    throw;
  }
}

bool GrowingStream::was_outgrown(const jetstream::ApiError& error) {
  if (error.api_code() != jetstream::store_failed ||
      !std::string_view(error.what()).contains("maximum bytes"))
    return false;
  const MutexLock lock(mutex_);
  credit_ = 0;
  return size_ < ceiling_;
}

}  // namespace busway::service
