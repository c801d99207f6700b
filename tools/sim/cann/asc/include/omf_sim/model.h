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
  bool auto_sync;
  int64_t blocks;
  int64_t dynamic_bytes;
  void* stream;
};
void launch(const Launch& launch, void (*run)(const void* closure), const void* closure,
            size_t closure_bytes, const void* const* pointer_arguments, size_t arguments);

int64_t block_index();
int64_t block_count();
int64_t elapsed_cycles();
void trap(const char* assertion = nullptr);
int64_t control_bit(int bit);
void set_control_bit(int bit, int64_t value);
// Names the function that is not inline and is now running, if any. Returns the one before.
const char* enter_function(const char* name);

// In the order of their widths.
// clang-format off
enum class Type : uint8_t {
  kI8, kU8, kI16, kU16, kHalf, kBfloat, kI32, kU32, kFloat, kI64, kU64, kOther
};
enum class Op : uint8_t {
  kAdd, kSub, kMul, kDiv, kMax, kMin, kAbs, kNeg, kRelu, kLeakyRelu, kSqrt, kRsqrt, kReciprocal,
  kLn, kLog2, kLog10, kExp, kFusedMulAdd, kMulAddDst, kAddRelu, kSubRelu, kMulAddRelu, kAbsSub,
  kExpSub, kAnd, kOr, kXor, kNot, kShiftLeft, kShiftRight, kMove, kDuplicate, kCast
};
// clang-format on
enum class Rounding : uint8_t { kNone, kNearestEven, kFloor, kCeil, kNearestAway, kTrunc, kOdd };
enum class Relation : uint8_t { kLess, kGreater, kEqual, kLessEqual, kGreaterEqual, kNotEqual };

uint16_t narrow(Type type, float value);
float widen(Type type, uint16_t bits);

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
void close_pipe(void* pipe);
void reset_pipe();
void* current_pipe();
Local reserve(const char* call, int64_t bytes);
Local place(const char* call, int64_t address, int64_t bytes);
Local slice(const char* call, const Local& whole, int64_t offset, int64_t bytes);
int make_queue(int previous, Event event, int depth, int buffers, int64_t bytes);
Local alloc_tensor(int queue);
void enqueue_tensor(int queue, const Local& tensor);
Local dequeue_tensor(int queue);
int queued_tensors(int queue);
int free_buffers(int queue);
void free_tensor(int queue, const Local& tensor);

int fetch_event(Event event, bool occupy);
void release_event(Event event, int id);
void set_flag(Event event, int id);
void wait_flag(Event event, int id);
void barrier(Pipe pipe);  // kPipes: all of them
int take_mutex();
void release_mutex(int id);
void lock_mutex(Pipe pipe, int id, bool locks);
void sync_cores(int64_t participants);  // 0: every block

// Scalar accesses.
void get_value(const Local& tensor, int64_t index, void* value, int width);
void set_value(const Local& tensor, int64_t index, const void* value, int width);
void get_value(const Global& tensor, uint64_t index, void* value, int width, bool cached = true);
void set_value(const Global& tensor, uint64_t index, const void* value, int width,
               bool cached = true);
void clean_cache(const Global* line);  // null: all of it
// What GetPhyAddr gives: an address for calls that take one, which scalar code cannot follow.
uintptr_t buffer_pointer(const Local& tensor);

// Lengths and gaps are in bytes.
struct Copy {
  const char* call;
  int width;
  int64_t blocks, length, source_gap, destination_gap;
  bool compact = false;  // the runs follow each other in the Unified Buffer, unpadded
};
struct Padding {
  bool has_value = false;
  int left = 0, right = 0;  // elements
  uint64_t value = 0;
};
void copy(const Copy& copy, const Local& dst, const Global& src, const Padding& padding);
void copy(const Copy& copy, const Global& dst, const Local& src);
void copy(const Copy& copy, const Local& dst, const Local& src);
void set_pad_value(uint64_t value);
// How copies out combine with global memory. kMove overwrites it.
void set_atomic(Op op, Type type);

struct Instruction {
  const char* call;
  Op op;
  Type type;
  Type source_type;
  uint64_t scalar = 0;  // the bits of the last operand, where that is no tensor
  Rounding rounding = Rounding::kNone;
  bool keeps_subnormals = false;
  bool is_exact = false;  // correctly rounded even when perturbed
};

// An operand of a vector call.
struct Source {
  enum Kind : uint8_t { kAbsent, kTensor, kScalar, kFirstElement };
  Kind kind = kAbsent;
  const Local* tensor = nullptr;
  uint64_t scalar = 0;
};

struct Stride {
  int64_t block, repeat;  // in blocks of 32 bytes
};

// The elements that a vector call covers.
struct Extent {
  enum Form : uint8_t {
    kCount,  // the first mask[0]
    kLanes,  // the first mask[0] of each repeat
    kBits,   // those of each repeat that `mask` has a bit for
  };
  Form form;
  uint64_t mask[2];
  bool sets_mask = true;  // if not, the mask register counts instead
  int64_t repeats = 0;
  Stride dst{}, src0{}, src1{};
};
void set_counter_mode(bool counts);
void set_mask(uint64_t high, uint64_t low);
void set_mask_length(int64_t length);

void elementwise(const Instruction& instruction, const Local& dst, const Source& src0,
                 const Source& src1, const Extent& extent);
// `roundings` has a bit for each that the chip offers between the two types.
void cast(const Instruction& instruction, unsigned roundings, const Local& dst, const Local& src,
          const Extent& extent);
void set_dequantisation_scale(uint16_t half_bits);
void copy_repeats(Type type, const Local& dst, const Local& src, const Extent& extent);
void create_index(Type type, const Local& dst, uint64_t first, const Extent& extent);

// A null `dst` stands for the comparison register.
void compare(const char* call, Type type, Relation relation, const Local* dst, const Source& src0,
             const Source& src1, const Extent& extent);
void store_comparison(const Local& dst);
enum class Selection : uint8_t { kSameBitsEachRepeat, kWithScalar, kWithTensor };
void select(Type type, Selection mode, const Local& dst, const Local& mask, const Source& src0,
            const Source& src1, const Extent& extent);

// `offsets` holds a byte offset for each element of the operand that `extent.dst` describes.
void gather(int width, const Local& dst, const Local& src, const Local& offsets, int64_t base,
            const Extent& extent);
void scatter(int width, const Local& dst, const Local& src, const Local& offsets, int64_t base,
             const Extent& extent);
void gather_blocks(const Local& dst, const Local& src, const Local& offsets, int64_t repeats,
                   Stride stride);
// `pattern` is a tensor of bits, or the number of a fixed one. Returns how many were kept.
int64_t gather_by_mask(int width, const Local& dst, const Local& src, const Source& pattern,
                       const Extent& extent);
void broadcast_blocks(int width, const Local& dst, const Local& src, int64_t repeats,
                      Stride stride);
void interleave(bool undoes, int width, const Local& dst0, const Local& dst1, const Local& src0,
                const Local& src1, int64_t count);
void transpose(const Local& dst, const Local& src);

enum class Outputs : uint8_t { kValueIndex, kIndexValue, kValue, kIndex };
enum class Group : uint8_t { kPair, kBlock, kRepeat };
struct Reduction {
  const char* call;
  Op op;
  Type type;
  Outputs outputs = Outputs::kValue;
};
// `extent.dst.repeat` counts the results of one repeat.
void reduce_groups(const Reduction& reduction, Group group, const Local& dst, const Local& src,
                   const Extent& extent);
void reduce_all(const Reduction& reduction, const Local& dst, const Local& src, const Local& work,
                const Extent& extent);
void last_sum(void* value, int width);

struct Printable {
  enum Kind : uint8_t { kInteger, kReal, kPointer } kind;
  union {
    int64_t integer;
    double real;
    const void* pointer;
  };
};
void print(const char* format, const Printable* arguments, size_t count);
void dump(Type type, const Local& tensor, uint32_t label, int64_t count);
void dump(Type type, const Global& tensor, uint32_t label, int64_t count);

}  // namespace omf_sim
#pragma GCC visibility pop
