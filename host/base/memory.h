// Byte views, little-endian access, and memory that is wiped when it is released.
#pragma once

#include <array>
#include <bit>
#include <cstddef>
#include <cstdint>
#include <cstring>
#include <memory>
#include <new>
#include <span>
#include <string_view>
#include <utility>
#include <vector>

namespace latticework {

static_assert(std::endian::native == std::endian::little, "stored rows are scanned in place");

using Bytes = std::span<const uint8_t>;
using MutableBytes = std::span<uint8_t>;
using Words = std::span<const uint32_t>;
using MutableWords = std::span<uint32_t>;
using Longs = std::span<const uint64_t>;
using MutableLongs = std::span<uint64_t>;

inline Bytes bytes_of(std::string_view text) {
  return {reinterpret_cast<const uint8_t*>(text.data()), text.size()};
}

template <typename T, size_t kExtent>
Bytes bytes_of(std::span<T, kExtent> items) {
  return {reinterpret_cast<const uint8_t*>(items.data()), items.size_bytes()};
}

template <typename T>
T load_le(const uint8_t* from) {
  T value;
  std::memcpy(&value, from, sizeof value);
  return value;
}

template <typename T>
void store_le(uint8_t* to, T value) {
  std::memcpy(to, &value, sizeof value);
}

// For a function's static table. It is never destroyed, because other threads may still be using it
// while the process exits.
template <typename T>
const T& for_ever(T value) {
  return *new T(std::move(value));
}

// Throws FormatError, naming `what`, unless there are so many bytes.
void check_size(Bytes bytes, size_t expected, const char* what);

// Whether copies of some data must be wiped when they are released.
enum class Secrecy : uint8_t { kPublic, kSecret };

// Zeroes memory in a way that the optimiser keeps.
void wipe(void* data, size_t bytes) noexcept;

// Marks where a value that was computed from secrets becomes public, and may be branched on. It
// does nothing, except in the check under valgrind, which has its own definition.
void declassify(const void* data, size_t bytes) noexcept;

inline constexpr size_t kCacheLineBytes = 64;

// Aligns to a cache line, leaves numbers uninitialised, and wipes on release.
template <typename T>
struct WipingAllocator {
  using value_type = T;

  WipingAllocator() = default;
  template <typename U>
  WipingAllocator(const WipingAllocator<U>& /*other*/) noexcept {}

  T* allocate(size_t count) {
    return static_cast<T*>(::operator new(count * sizeof(T), std::align_val_t{kCacheLineBytes}));
  }
  void deallocate(T* data, size_t count) noexcept {
    wipe(data, count * sizeof(T));
    ::operator delete(data, std::align_val_t{kCacheLineBytes});
  }
  template <typename U>
  void construct(U* place) {
    ::new (static_cast<void*>(place)) U;
  }
  bool operator==(const WipingAllocator&) const = default;
};

// Working memory for anything that depends on a secret. `SecretVector<int>(n)` is uninitialised.
template <typename T>
using SecretVector = std::vector<T, WipingAllocator<T>>;

// Uninitialised memory on one huge page, where the system has them. It is wiped on release.
class SecretPage {
 public:
  static constexpr size_t kBytes = size_t{2} << 20;

  SecretPage();
  uint8_t* data() { return data_.get(); }

 private:
  struct Release {
    void operator()(uint8_t* data) const noexcept;
  };
  std::unique_ptr<uint8_t, Release> data_;
};

// The machine's physical memory.
uint64_t memory_bytes();

// A fixed number of secret bytes: move-only, and wiped on destruction.
template <size_t kSize>
class SecretBytes {
 public:
  SecretBytes() = default;
  explicit SecretBytes(std::span<const uint8_t, kSize> bytes) {
    std::memcpy(bytes_.data(), bytes.data(), kSize);
  }
  SecretBytes(SecretBytes&&) noexcept = default;
  SecretBytes& operator=(SecretBytes&&) noexcept = default;
  SecretBytes(const SecretBytes&) = delete;
  SecretBytes& operator=(const SecretBytes&) = delete;
  ~SecretBytes() { wipe(bytes_.data(), kSize); }

  std::span<uint8_t, kSize> span() { return bytes_; }
  std::span<const uint8_t, kSize> span() const { return bytes_; }

 private:
  std::array<uint8_t, kSize> bytes_{};
};

}  // namespace latticework
