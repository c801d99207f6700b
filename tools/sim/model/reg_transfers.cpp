// The register calls that load and store: which bytes go to which lanes.
#include "reg_buffer.h"
#include "reg_function.h"
#include "reg_general.h"
#include "reg_lanes.h"

namespace omf_sim::reg {
namespace {

// Whether the lane at `at` takes part in a call that turns lanes into addresses or stores.
bool takes_part(const Register& mask, int at) {
  require_certain("the mask", mask.doubts[at]);
  return mask.bytes[at];
}

int64_t index_at(const Register& index, int lane, int width) {
  require_certain("an index", doubt_of(index, lane * width, width));
  return std::min<uint64_t>(lane_at(index, lane * width, width), INT32_MAX);
}

// Stores the lanes that the mask sets among `count` bytes from `first`, a run at a time.
void store_lanes(const Target& target, int64_t offset, Packing packing, const Register& value,
                 const Register& mask, int first, int count) {
  const int width = packing.width, kept = packing.kept;
  Register dense;
  for (int at = first; at < first + count; at += width) {
    int run = 0;
    for (; at < first + count && takes_part(mask, at); at += width) run += width;
    const int start = at - run;
    if (width == kept) {
      move_bytes(dense, 0, value, start, run);
    } else {
      for (int i = 0; i < run / width; ++i)
        move_bytes(dense, i * kept, value, start + i * width, kept);
    }
    target.write(offset + (start - first) / width * kept, dense.bytes, dense.doubts,
                 run / width * kept);
  }
}

void check_continues(const Stream& stream, int64_t address) {
  if (address / kBlock != stream.position / kBlock || (stream.held && address != stream.position)) {
    fail("the unaligned register stands at byte %ld of the Unified Buffer, but the address is %ld",
         stream.position, address);
  }
}

// A stream keeps one register from its first use to its last.
void use(Stream& stream, Kind kind) {
  if (!outline::is_recording) return;
  outline::knows(stream.value) ? outline::add_read(stream.value)
                               : outline::add_write(stream.value, kind);
}

// Whole blocks go to the buffer. The rest waits in the stream.
void append(const Target& target, const Register& value, Stream& stream, int64_t bytes) {
  use(stream, kStoreStream);
  if (!is_live(stream.writer)) stream.held = 0;
  if (stream.held) {
    check_continues(stream, target.address());
    depend_on(stream.writer);
  }
  Pair joined;
  move_bytes(joined, 0, stream, 0, stream.held);
  move_bytes(joined, stream.held, value, 0, bytes);
  const int64_t total = stream.held + bytes, end = target.address() + bytes;
  const int64_t rest = std::min(total, end % kBlock);
  target.write(-stream.held, joined.bytes, joined.doubts, total - rest);
  move_bytes(stream, 0, joined, total - rest, rest);
  function.unflushed_bytes += rest - stream.held;
  stream.held = rest;
  stream.position = end;
  stream.writer = current_instruction();
}

}  // namespace

void load(Spread spread, Register& dst, Register* odd, const void* address, int part) {
  issue("LoadAlign", spread.step == 2 ? kDoubleLoad : kLoad, &dst - part, odd);
  const int span = kBytes / spread.repeat * spread.step;
  Pair memory;
  Target(address, std::min<int>(span, kBlock)).read(0, memory.bytes, memory.doubts, span);
  assign(dst, spread_out(spread, memory));
  if (odd) assign(*odd, spread_out(spread, memory, 1));
}

void store(Packing packing, void* address, const Register& src, const Register* odd,
           const Register& mask, int part) {
  issue("StoreAlign", odd ? kDoubleStore : kStore, &src - part, odd);
  const Target target(address, packing.first_only ? packing.width : kBlock);
  const Register& value = source(src);
  if (odd) {
    const Pair pair = alternate(packing.width, value, source(*odd));
    target.write(0, pair.bytes, pair.doubts, 2 * kBytes);
  } else if (packing.first_only) {
    target.write(0, value.bytes, value.doubts, packing.width);
  } else if (packing.width == 4 && packing.kept == 4 && mask.sets_all_words &&
             is_live(mask.writer)) {
    source(mask);
    target.write(0, value.bytes, value.doubts, kBytes);
  } else {
    store_lanes(target, 0, packing, value, source(mask), 0, kBytes);
  }
}

void general::load_mask(Spread spread, Register& dst, const void* address) {
  issue("LoadAlign", kLoad, &dst);
  const int span = kBlock / spread.repeat * spread.step;
  Register packed;
  Target(address, std::min<int>(span, kBlock)).read(0, packed.bytes, packed.doubts, span);
  assign(dst, spread_out(spread, expand_bits(packed, 0, span)));
}

void general::store_mask(int step, void* address, const Register& mask) {
  issue("StoreAlign", kStore, &mask);
  const Register packed = gather_bits(source(mask), step);
  Target(address, kBlock / step).write(0, packed.bytes, packed.doubts, kBlock / step);
}

void load_blocks(int width, Register& dst, const void* address, int64_t stride,
                 const Register* offsets, const Register& mask) {
  issue(offsets ? "GatherB" : "LoadAlign", kScatteredLoad, &dst);
  const Target target(address, kBlock);
  const Register& bits = source(mask);
  Register result;
  for (int block = 0; block < kBytes / kBlock; ++block) {
    const int first = block * kBlock;
    bool wanted = false;
    for (int at = first; at < first + kBlock; at += width) wanted |= takes_part(bits, at);
    if (!wanted) continue;
    const int64_t offset = offsets ? index_at(source(*offsets), block, 4) : first * stride;
    if (offset % kBlock) fail("an offset must be a multiple of 32 bytes; got %ld", offset);
    if (offsets) target.check_bounds(offset, kBlock);
    target.read(offset, result.bytes + first, result.doubts + first, kBlock);
  }
  assign(dst, result);
}

void store_blocks(int width, void* address, int64_t stride, const Register& src,
                  const Register& mask) {
  issue("StoreAlign", kScatteredStore, &src);
  const Target target(address, kBlock);
  const Register &value = source(src), &bits = source(mask);
  for (int first = 0; first < kBytes; first += kBlock) {
    store_lanes(target, first * stride, {width, width}, value, bits, first, kBlock);
  }
}

void gather(Packing packing, int index_width, Register& dst, const void* address,
            const Register& index, const Register& mask) {
  issue("Gather", kScatteredLoad, &dst);
  const Target target(address, kBlock);
  const Register &indices = source(index), &bits = source(mask);
  Register result;
  for (int at = 0; at < kBytes; at += packing.width) {
    if (!takes_part(bits, at)) continue;
    const int64_t offset = index_at(indices, at / packing.width, index_width) * packing.kept;
    target.check_bounds(offset, packing.kept);
    target.read(offset, result.bytes + at, result.doubts + at, packing.kept);
  }
  assign(dst, result);
}

void scatter(Packing packing, int index_width, void* address, const Register& src,
             const Register& index, const Register& mask) {
  issue("Scatter", kScatteredStore, &src);
  const Target target(address, kBlock);
  const Register &value = source(src), &indices = source(index), &bits = source(mask);
  int64_t seen[kBytes], *end = seen;
  for (int at = 0; at < kBytes; at += packing.width) {
    if (!takes_part(bits, at)) continue;
    const int64_t element = index_at(indices, at / packing.width, index_width);
    if (std::find(seen, end, element) != end) {
      breach(Rule::kOverlap, "index %ld occurs twice, and either lane may win", element);
    }
    *end++ = element;
    target.write(element * packing.kept, value.bytes + at, value.doubts + at, packing.kept);
  }
}

void prime(Stream& stream, const void* address) {
  issue("LoadUnAlignPre", kLoad);
  if (outline::is_recording) outline::add_write(stream.value, kLoadStream);
  stream.position = Target(address, 1).address();
  stream.writer = current_instruction();
}

void load_unaligned(Register& dst, Stream& stream, const void* address, int64_t advance) {
  issue("LoadUnAlign", kLoad, &dst);
  const Target target(address, 1);
  if (!is_live(stream.writer)) fail("LoadUnAlignPre must come first");
  use(stream, kLoadStream);
  if (target.address() % kBlock) check_continues(stream, target.address());
  Register result;
  target.read(0, result.bytes, result.doubts, kBytes);
  // The register can keep only a block that this load has seen.
  stream.position = target.address() + std::min<int64_t>(advance, kBytes);
  assign(dst, result);
}

void store_unaligned(void* address, const Register& src, Stream& stream, int64_t bytes) {
  issue("StoreUnAlign", kStore, &src, stream.source);
  stream.source = &src;
  check_range("the number of bytes", bytes, 0, kBytes);
  append(Target(address, 1), source(src), stream, bytes);
}

void store_mask_unaligned(int width, void* address, const Register& mask, Stream& stream) {
  issue("StoreUnAlign", kStore, &mask, stream.source);
  stream.source = &mask;
  append(Target(address, kBlock / width), gather_bits(source(mask), width), stream, kBlock / width);
}

void store_squeezed(void* base, const Register& src, Stream& stream) {
  issue("StoreUnAlign", kStore, &src, stream.source);
  stream.source = &src;
  if (!function.squeezed) fail("with no count it must follow a Squeeze with STORE_REG");
  const int bytes = *std::exchange(function.squeezed, std::nullopt);
  append(Target(static_cast<char*>(base) + squeezed_bytes("StoreUnAlign"), 1), source(src), stream,
         bytes);
  *core.squeezed_bytes += bytes;
}

void flush(const void* address, Stream& stream) {
  issue("StoreUnAlignPost", kStore, stream.source);
  use(stream, kStoreStream);
  if (!is_live(stream.writer) || !stream.held) return;
  check_continues(stream, Target(address, 1).address());
  depend_on(stream.writer);
  const Target target(static_cast<const char*>(address) - stream.held, 1);
  target.write(0, stream.bytes, stream.doubts, stream.held);
  function.unflushed_bytes -= std::exchange(stream.held, 0);
}

}  // namespace omf_sim::reg
