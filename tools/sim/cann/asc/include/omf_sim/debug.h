// printf, DumpTensor and assertions. Output goes to standard output as each core runs.
#pragma once

#include "omf_sim/tensor.h"

namespace omf_sim {

template <class T>
__aicore__ inline Printable printable(T value) {
  Printable result;
  if constexpr (kSame<T, bfloat16_t>) {
    result.kind = Printable::kReal;
    result.real = widen(Type::kBfloat, bits_of(value));
  } else if constexpr (kOneOf<T, half, float, double>) {
    result.kind = Printable::kReal;
    result.real = value;
  } else {
    result.kind = Printable::kInteger;
    result.integer = int64_t(value);
  }
  return result;
}
template <class T>
__aicore__ inline Printable printable(T* value) {
  Printable result;
  result.kind = Printable::kPointer;
  result.pointer = value;
  return result;
}
template <class T, class View>
__aicore__ inline Printable printable(const Element<T, View>& element) {
  return printable(T(element));
}

}  // namespace omf_sim

namespace AscendC {

template <class... Arguments>
__aicore__ inline void printf(const char* format, Arguments... arguments) {
  const omf_sim::Printable values[] = {omf_sim::printable(arguments)..., {}};
  omf_sim::print(format, values, sizeof...(Arguments));
}
template <class... Arguments>
__aicore__ inline void PRINTF(const char* format, Arguments... arguments) {
  AscendC::printf(format, arguments...);
}

template <template <class> class Tensor, class T>
__aicore__ inline void DumpTensor(const Tensor<T>& tensor, uint32_t desc, uint32_t dumpSize) {
  omf_sim::dump(omf_sim::kTypeOf<T>, tensor.view_, desc, dumpSize);
}

}  // namespace AscendC

#define ascendc_assert(condition, ...) \
  do {                                 \
    if (!(condition)) {                \
      AscendC::printf("" __VA_ARGS__); \
      omf_sim::trap(#condition);       \
    }                                  \
  } while (false)
