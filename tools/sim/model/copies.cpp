// DataCopy and DataCopyPad. In the Unified Buffer each run takes whole blocks.
#include <cstring>

#include "strided.h"

namespace omf_sim {
namespace {

// False if the copy does nothing.
bool check_extent(const Copy& copy, bool may_repeat = false) {
  enter(copy.call);
  if (is_empty("blockCount", copy.blocks) || is_empty("the length in bytes", copy.length))
    return false;
  check_range("blockCount", copy.blocks, 1, 4095);
  check_range("the length in bytes", copy.length, 1, 2097151);
  if (copy.length % copy.width) {
    fail("the length must be whole elements of %d bytes; got %ld", copy.width, copy.length);
  }
  constexpr int64_t kLongestGap = (int64_t{1} << 40) - 1;
  check_range("the source's gap in bytes", copy.source_gap, may_repeat ? -copy.length : 0,
              kLongestGap);
  check_range("the destination's gap in bytes", copy.destination_gap, 0, kLongestGap);
  return true;
}

Runs local_runs(const char* role, const Local& tensor, const Copy& copy, int64_t length,
                int64_t gap) {
  const int64_t padded = round_up(length, kBlock);
  const Runs runs =
      copy.compact ? Runs{copy.blocks, length, length} : Runs{copy.blocks, padded, padded + gap};
  core.check(role, tensor, round_up(runs.span(), kBlock));
  return runs;
}

}  // namespace

void copy(const Copy& copy, const Local& dst, const Global& src, const Padding& padding) {
  if (!check_extent(copy, run.arch == 3510)) return;
  const int64_t left = copy.compact ? 0 : padding.left * copy.width,
                right = copy.compact ? 0 : padding.right * copy.width;
  check_range("the left padding in bytes", left, 0, kBlock);
  check_range("the right padding in bytes", right, 0, kBlock);
  if (copy.width == 8 && padding.has_value && padding.value) fail("64-bit padding must be zero");
  const Runs to = local_runs("dst", dst, copy, left + copy.length + right, copy.destination_gap);
  const Runs from{copy.blocks, copy.length, copy.length + copy.source_gap};
  core.issue(kCopyIn, copy_in_cycles(to.count * to.length));
  const char* source = access_global(kCopyIn, src, from);

  // The chip fills the rest of the last block too. With no padding it repeats the run's first
  // element there; with padding but no value, all of it is random.
  std::optional<uint64_t> filler = padding.has_value ? padding.value : core.pad_value;
  for (int64_t run = 0; run < copy.blocks; ++run) {
    const int64_t address = dst.address + run * to.pitch;
    const bool fills = !copy.compact || run + 1 == copy.blocks;
    const int64_t length = fills ? round_up(address + to.length, kBlock) - address : to.length;
    char* target = core.write(kCopyIn, "dst", address, length);
    std::memcpy(target + left, source + run * from.pitch, copy.length);
    if (left + right == 0 && !copy.compact) std::memcpy(&filler.emplace(0), target, copy.width);
    for (auto [begin, end] : {std::pair(int64_t{0}, left), {left + copy.length, length}}) {
      if (!filler) core.poison(address + begin, end - begin);
      if (filler && end > begin)
        fill(target + begin, copy.width, *filler, (end - begin) / copy.width);
    }
  }
  core.bytes_in += copy.blocks * copy.length;
}

void copy(const Copy& copy, const Global& dst, const Local& src) {
  if (!check_extent(copy)) return;
  const Runs from = local_runs("src", src, copy, copy.length, copy.source_gap);
  const Runs to{copy.blocks, copy.length, copy.length + copy.destination_gap};
  core.issue(kCopyOut, copy_out_cycles(from.count * from.length));
  char* target = access_global(kCopyOut, dst, to);
  for (int64_t run = 0; run < copy.blocks; ++run, target += to.pitch) {
    const int64_t address = src.address + run * from.pitch;
    const char* source = core.read(kCopyOut, "src", address, copy.length);
    core.require_clean("src", address, copy.length);
    if (core.atomic == Op::kMove) {
      std::memcpy(target, source, copy.length);
    } else {
      const Type type = core.atomic_type;
      compute({"", core.atomic, type, type}, core.numerics(), target, target, source,
              copy.length / width_of(type));
    }
  }
  core.bytes_out += copy.blocks * copy.length;
  if (size_t(src.buffer) < core.buffers.size() && core.buffers[src.buffer].tile >= 0) {
    core.tiles[core.buffers[src.buffer].tile].bytes_out += copy.blocks * copy.length;
  }
}

// Within the Unified Buffer, the vector pipe does the copying.
void copy(const Copy& copy, const Local& dst, const Local& src) {
  if (!check_extent(copy)) return;
  const Runs from = local_runs("src", src, copy, copy.length, copy.source_gap);
  const Runs to = local_runs("dst", dst, copy, copy.length, copy.destination_gap);
  core.issue_vector(Cost::kOneTensor, copy.blocks * ceil_div(copy.length, kRepeat));
  for (int64_t run = 0; run < copy.blocks; ++run) {
    core.read(kVector, "src", src.address + run * from.pitch, copy.length);
  }
  for (int64_t run = 0; run < copy.blocks; ++run) {
    const int64_t address = dst.address + run * to.pitch;
    for (int64_t block = address / kBlock; block < (address + copy.length) / kBlock; ++block) {
      if (core.last_vector_access[block] == core.serial) {
        breach(Rule::kOverlap, "dst overlaps src, and this call cannot work in place");
      }
    }
    core.move("src", address, src.address + run * from.pitch, copy.length);
  }
}

}  // namespace omf_sim
