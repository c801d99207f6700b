// The operands of a vector call, a repeat at a time: eight blocks, some of whose bytes take part.
#pragma once

#include "core.h"

namespace omf_sim {

inline LaneBits first_lanes(int count) { return count ? ~LaneBits{0} >> (128 - count) : 0; }
inline int highest_lane(LaneBits lanes) {
  return lanes >> 64 ? 127 - __builtin_clzll(lanes >> 64) : 63 - __builtin_clzll(lanes);
}
inline int lanes_of(int width) { return std::min<int>(kRepeat / width, 128); }

// True if the call does nothing. Only dav-2201 promises that of a zero count.
bool is_empty(const char* name, int64_t count);

// An Extent, resolved against the mask register and checked.
struct Pattern {
  Pattern(const Extent& extent, int lanes, int64_t most_repeats = 255);

  LaneBits active(int64_t repeat) const { return repeat + 1 == repeats ? last_mask : mask; }
  // The count form ignores the strides given, and takes each operand as it lies.
  Stride stride(Stride given, int width) const {
    return count ? Stride{1, lanes * width / kBlock} : given;
  }

  int lanes;
  int64_t count = 0;    // elements, in the count form only
  int64_t repeats = 0;  // none if the call does nothing
  LaneBits mask = 0, last_mask = 0;
};

class Strided {
 public:
  Strided() = default;
  Strided(const char* role, const Local& tensor, Stride stride, int width, const Pattern& pattern);

  int64_t block(int64_t repeat, int index) const {
    return first_ + repeat * stride_.repeat + index * stride_.block;
  }
  int64_t address(int64_t repeat, int byte) const {
    return block(repeat, byte / kBlock) * kBlock + byte % kBlock;
  }
  int64_t span() const { return span_; }

  void load(int64_t repeat, Vector& vector) const;
  void store(int64_t repeat, const Vector& vector) const;
  // For dst. Only with `may_accumulate` may a repeat read what an earlier one wrote.
  void check_overlap(const Strided& src, bool may_accumulate = false) const;

 private:
  using Masks = std::array<uint32_t, 8>;
  const Masks& masks(int64_t repeat) const { return masks_[repeat + 1 == repeats_]; }

  const char* role_ = nullptr;
  int64_t first_ = 0, span_ = 0, repeats_ = 0;
  Stride stride_{};
  Masks masks_[2] = {};  // a bit for each byte: of most repeats, and of the last
};

// A source of any kind, as one vector for each repeat.
class Operand {
 public:
  Operand(const char* role, const Source& source, Stride stride, int width, const Pattern& pattern);

  const Vector& load(int64_t repeat) {
    if (is_tensor) place.load(repeat, values_);
    return values_;
  }

  bool is_tensor;
  Strided place;

 private:
  Vector values_;
};

// Checks a source of a call in count form against its dst, and gives its bytes if they lie in a
// row and hold no poison. Most calls can then be computed in one go.
const char* clean_run(const char* role, const Source& source, int64_t bytes, const Local& dst,
                      int64_t dst_bytes, bool in_place);

}  // namespace omf_sim
