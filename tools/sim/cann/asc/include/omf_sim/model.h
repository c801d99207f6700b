// What libomf_sim_model offers to the Ascend C headers. The work and the checks all lie behind
// these calls, so that kernels compile quickly. `call` is the name that a fault reports.
#pragma once

#include <stddef.h>
#include <stdint.h>

#pragma GCC visibility push(default)
namespace omf_sim {

struct Launch {
  const char* signature;  // __PRETTY_FUNCTION__ of signature_of<Kernel>
  int arch;
  int64_t blocks;
  int64_t dynamic_bytes;
  void* stream;
};
void launch(const Launch& launch, void (*run)(const void* closure), const void* closure,
            size_t closure_bytes, const void* const* pointer_arguments, size_t arguments);

int64_t block_index();
int64_t block_count();
void trap();
int64_t control_bit(int bit);
void set_control_bit(int bit, int64_t value);

// A view of the Unified Buffer.
struct Local {
  static constexpr int32_t kUnset = -2, kUnqueued = -1;
  int64_t address = 0;
  int64_t bytes = 0;
  int32_t buffer = kUnset;  // index of the queue buffer that it lies in
  uint32_t lease = 0;       // which AllocTensor of that buffer it came from
};

// A view of global memory.
struct Global {
  const void* base = nullptr;
  uint64_t offset = 0;
  uint64_t declared_bytes = UINT64_MAX;
};

enum Pipe : uint8_t { kScalar, kVector, kCopyIn, kCopyOut, kPipes };
struct Event {
  Pipe from, to;
};

void open_pipe(void* pipe);
void close_pipe();
void reset_pipe();
void* current_pipe();
Local reserve(const char* call, int64_t bytes);
Local place(const char* call, int64_t address, int64_t bytes);
Local slice(const char* call, const Local& whole, int64_t offset, int64_t bytes);
int make_queue(int previous, Event event, int depth, int buffers, int64_t bytes);
Local alloc_tensor(int queue);
void enqueue_tensor(int queue, const Local& tensor);
Local dequeue_tensor(int queue);
void free_tensor(int queue, const Local& tensor);

int fetch_event(Event event, bool occupy);
void release_event(Event event, int id);
void set_flag(Event event, int id);
void wait_flag(Event event, int id);
void barrier(Pipe pipe);  // kPipes: all of them

void get_value(const Local& tensor, int64_t index, void* value, int width);
void set_value(const Local& tensor, int64_t index, const void* value, int width);
void get_value(const Global& tensor, uint64_t index, void* value, int width);

// Lengths and gaps are in bytes.
struct Copy {
  const char* call;
  int width;
  int64_t blocks, length, source_gap, destination_gap;
};
struct Padding {
  bool has_value = false;
  int left = 0, right = 0;  // elements
  uint64_t value = 0;
};
void copy(const Copy& copy, const Local& dst, const Global& src, const Padding& padding);
void copy(const Copy& copy, const Global& dst, const Local& src);
void copy(const Copy& copy, const Local& dst, const Local& src);

enum class Type : uint8_t { kU8, kI16, kU16, kHalf, kBfloat, kI32, kU32, kFloat, kOther };
// clang-format off
enum class Op : uint8_t {
  kAdd, kSub, kMul, kDiv, kMax, kMin, kAbs, kSqrt, kLn, kExp, kFusedMulAdd, kMulAddDst,
  kAnd, kOr, kNot, kShiftLeft, kShiftRight, kDuplicate, kIndex, kCast
};
// clang-format on
enum class Rounding : uint8_t { kNone, kNearestEven, kFloor, kCeil, kNearestAway, kTrunc, kOdd };
enum class Relation : uint8_t { kLess, kGreater, kEqual, kLessEqual, kGreaterEqual, kNotEqual };

struct Instruction {
  const char* call;
  Op op;
  Type type;
  Type source_type;
  uint32_t scalar = 0;  // the bits of the last operand, where that is no tensor
  Rounding rounding = Rounding::kNone;
  bool keeps_subnormals = false;
};

// The lanes of each repeat that take part: the first `count`, or those in `bits`.
struct Lanes {
  uint64_t count;
  const uint64_t* bits;
};
struct Stride {
  int64_t block, repeat;  // in blocks of 32 bytes
};
struct Repeats {
  Lanes lanes;
  int64_t count;
  Stride dst, src0, src1;
};

// A null source is absent, or stands for the instruction's scalar.
void elementwise(const Instruction& instruction, const Local& dst, const Local* src0,
                 const Local* src1, int64_t count);
void elementwise(const Instruction& instruction, const Local& dst, const Local* src0,
                 const Local* src1, const Repeats& repeats);
void compare(const char* call, Type type, Relation relation, const Local& dst, const Local& src0,
             const Local* src1, uint32_t scalar, int64_t count);
void select(Type type, bool mode_fits, const Local& dst, const Local& mask, const Local& src0,
            const Local* src1, uint32_t scalar, int64_t count);
void gather(int width, const Local& dst, const Local& src, const Local& offsets, int64_t base,
            int64_t count);
void broadcast_blocks(int width, const Local& dst, const Local& src, int64_t repeats,
                      Stride stride);
void reduce_sum(Type type, const Local& dst, const Local& src, const Local& work, int64_t count);
// `repeats.dst.repeat` is in elements here.
void reduce_repeats(const char* call, Op op, Type type, bool value_only, const Local& dst,
                    const Local& src, const Repeats& repeats);

uint16_t narrow(Type type, float value);
float widen(Type type, uint16_t bits);

}  // namespace omf_sim
#pragma GCC visibility pop
