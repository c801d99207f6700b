#include "strided.h"

#include <cstring>

namespace omf_sim {
namespace {

// A bit for each byte of a block, from the low bits of `lanes`.
uint32_t bytes_of_lanes(uint32_t lanes, int width) {
  const uint32_t all = ~0u >> (kBlock - kBlock / width);
  if ((lanes &= all) == all) return ~0u;
  uint32_t bytes = 0;
  for (; lanes; lanes &= lanes - 1) bytes |= ((1u << width) - 1) << width * __builtin_ctz(lanes);
  return bytes;
}

}  // namespace

bool is_empty(const char* name, int64_t count) {
  if (count < 0) fail("%s must not be negative; got %ld", name, count);
  if (count == 0 && run.arch == 3510) {
    breach(Rule::kZeroCount, "%s must be at least 1; got 0, which dav-3510 need not ignore", name);
  }
  return count == 0;
}

Pattern::Pattern(const Extent& extent, int lanes, int64_t most_repeats) : lanes(lanes) {
  const bool count_form = extent.form == Extent::kCount;
  // The 950's count forms are loops of their own, which leave the mask register alone.
  const bool own_count = count_form && (extent.sets_mask || run.arch == 3510);
  if (count_form && !own_count && !core.counter_mode)
    fail("with isSetMask false, the count form needs SetMaskCount");
  if (count_form && own_count && run.arch == 2201) {
    core.counter_mode = false;
    core.mask = ~LaneBits{0};
  } else if (!count_form && extent.sets_mask) {
    if (extent.form == Extent::kLanes && !core.counter_mode) {
      check_range("the mask", extent.mask[0], 0, lanes);
      core.mask = first_lanes(extent.mask[0]);
    } else {
      core.mask = LaneBits{extent.mask[1]} << 64 | extent.mask[0];
      if (!core.counter_mode && core.mask > first_lanes(lanes))
        fail("the mask must pick some of the %d lanes", lanes);
    }
  }

  if (count_form || core.counter_mode) {
    const int64_t elements = own_count ? extent.mask[0] : uint64_t(core.mask);
    if (is_empty("the count", elements)) return;
    count = count_form ? elements : 0;
    repeats = ceil_div(elements, lanes);
    mask = first_lanes(lanes);
    last_mask = first_lanes(elements - (repeats - 1) * lanes);
    return;
  }
  check_range("the repeat count", extent.repeats, 0, most_repeats);
  mask = last_mask = core.mask & first_lanes(lanes);
  if (!is_empty("the repeat count", extent.repeats) &&
      !is_empty("the number of lanes", mask != 0)) {
    repeats = extent.repeats;
  }
}

Strided::Strided(const char* role, const Local& tensor, Stride stride, int width,
                 const Pattern& pattern)
    : role_(role),
      first_(tensor.address / kBlock),
      repeats_(pattern.repeats),
      stride_(pattern.stride(stride, width)) {
  check_range("a block stride", stride_.block, 0, 65535);
  check_range("a repeat stride", stride_.repeat, 0, 65535);
  for (int64_t repeat = std::max<int64_t>(repeats_ - 2, 0); repeat < repeats_; ++repeat) {
    Masks& masks = masks_[repeat + 1 == repeats_];
    LaneBits lanes = pattern.active(repeat);
    for (int i = 0; i < 8; ++i, lanes >>= kBlock / width) {
      masks[i] = bytes_of_lanes(uint32_t(lanes), width);
      if (masks[i])
        span_ = std::max(span_, (block(repeat, i) + 1 - first_) * kBlock - __builtin_clz(masks[i]));
    }
  }
  core.check(role, tensor, span_);
}

void Strided::load(int64_t repeat, Vector& vector) const {
  vector.tainted = false;
  for (int i = 0; i < 8; ++i) {
    if (!masks(repeat)[i]) continue;
    const int64_t at = block(repeat, i);
    std::memcpy(vector.bytes + i * kBlock, core.read_block(role_, at), kBlock);
    if (masks(repeat)[i] & ~core.clean[at])
      core.load_taint(role_, at * kBlock, kBlock, vector.taints() + i * kBlock);
  }
}

void Strided::store(int64_t repeat, const Vector& vector) const {
  for (int i = 0; i < 8; ++i) {
    const uint32_t mask = masks(repeat)[i];
    if (!mask) continue;
    char* target = core.write_block(block(repeat, i), mask);
    const char* source = vector.bytes + i * kBlock;
    if (mask == ~0u) {
      std::memcpy(target, source, kBlock);
    } else {
      for (uint32_t rest = mask; rest; rest &= rest - 1)
        target[__builtin_ctz(rest)] = source[__builtin_ctz(rest)];
    }
    if (vector.tainted)
      core.store_block_taint(block(repeat, i), mask, vector.taints_at(i * kBlock));
  }
}

void Strided::check_overlap(const Strided& src, bool may_accumulate) const {
  if (first_ * kBlock >= src.first_ * kBlock + src.span_ ||
      src.first_ * kBlock >= first_ * kBlock + span_)
    return;
  // The repeat that last wrote each block, numbered on from earlier calls to save clearing.
  static std::array<int64_t, kMaxBufferBytes / kBlock> writer;
  static int64_t now = 0;
  const int64_t start = now + 1;
  for (int64_t repeat = 0; repeat < repeats_; ++repeat) {
    ++now;
    const Masks &written = masks(repeat), &read = src.masks(repeat);
    for (int i = 0; i < 8 && !may_accumulate; ++i) {
      if (read[i] && writer[src.block(repeat, i)] >= start) {
        return breach(Rule::kOverlap, "dst overlaps %s: repeat %ld reads what an earlier one wrote",
                      src.role_, repeat);
      }
    }
    for (int i = 0; i < 8; ++i) {
      if (written[i]) writer[block(repeat, i)] = now;
    }
    bool touches = false, coincides = true;
    for (int i = 0; i < 8; ++i) {
      touches |= read[i] && writer[src.block(repeat, i)] == now;
      coincides &=
          !read[i] == !written[i] && (!read[i] || src.block(repeat, i) == block(repeat, i));
    }
    if (touches && !coincides) {
      return breach(Rule::kOverlap, "dst partly overlaps %s in repeat %ld", src.role_, repeat);
    }
  }
}

Operand::Operand(const char* role, const Source& source, Stride stride, int width,
                 const Pattern& pattern)
    : is_tensor(source.kind == Source::kTensor) {
  if (is_tensor) {
    place = Strided(role, *source.tensor, stride, width, pattern);
  } else if (source.kind == Source::kScalar) {
    fill(values_.bytes, width, source.scalar, pattern.lanes);
  } else if (source.kind == Source::kFirstElement) {
    core.check(role, *source.tensor, width, width);
    core.load(role, source.tensor->address, width, values_);
    for (int lane = 1; lane < pattern.lanes; ++lane) values_.copy_lane(lane, values_, 0, width);
  }
}

const char* clean_run(const char* role, const Source& source, int64_t bytes, const Local& dst,
                      int64_t dst_bytes, bool in_place) {
  if (source.kind != Source::kTensor) return nullptr;
  core.check(role, *source.tensor, bytes);
  check_overlap(role, dst, dst_bytes, *source.tensor, bytes, in_place);
  const char* values = core.read(kVector, role, source.tensor->address, bytes);
  return core.is_clean(source.tensor->address, bytes) ? values : nullptr;
}

}  // namespace omf_sim
