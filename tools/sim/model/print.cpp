// printf and DumpTensor.
#include <cstdio>
#include <cstring>

#include "core.h"

namespace omf_sim {
namespace {

void dump_values(Type type, const char* values, uint32_t label, int64_t count,
                 const auto& is_poison) {
  if (type == Type::kOther) fail("this element type is not modelled");
  std::printf("DumpTensor: desc=%u, core=%ld, count=%ld\n[", label, core.index, count);
  for (int64_t i = 0; i < count; ++i) {
    std::fputs(i ? ", " : "", stdout);
    if (is_poison(i)) {
      std::fputs("poison", stdout);
    } else {
      std::printf(is_real(type) ? "%.9Lg" : "%.0Lf", value_of(type, values + i * width_of(type)));
    }
  }
  std::puts("]");
  std::fflush(stdout);
}

}  // namespace

// As on the chip, each argument brings its own width, so a format needs no length modifier.
void print(const char* format, const Printable* argument, size_t count) {
  for (const Printable* end = argument + count; *format; ++format) {
    if (*format != '%' || *++format == '%') {
      std::putchar(*format);
      continue;
    }
    const size_t flags = std::strspn(format, "-+ #.0123456789");
    const std::string prefix = '%' + std::string(format, flags);
    format += flags + std::strspn(format + flags, "hlz");
    if (!*format || argument == end) break;
    const Printable& value = *argument++;
    if (value.kind == Printable::kPointer) {
      std::printf((prefix + (*format == 's' ? 's' : 'p')).c_str(), value.pointer);
    } else if (std::strchr("fFeEgG", *format)) {
      std::printf((prefix + *format).c_str(),
                  value.kind == Printable::kReal ? value.real : value.integer);
    } else {
      const int64_t integer = value.kind == Printable::kReal ? int64_t(value.real) : value.integer;
      *format == 'c'
          ? std::putchar(integer)
          : std::printf((prefix + 'l' + (std::strchr("uxXo", *format) ? *format : 'd')).c_str(),
                        integer);
    }
  }
  std::fflush(stdout);
}

void dump(Type type, const Local& tensor, uint32_t label, int64_t count) {
  enter("DumpTensor");
  const int width = width_of(type);
  core.check("the tensor", tensor, count * width);
  dump_values(type, core.memory + tensor.address, label, count,
              [&](int64_t i) { return !core.is_clean(tensor.address + i * width, width); });
}

void dump(Type type, const Global& tensor, uint32_t label, int64_t count) {
  enter("DumpTensor");
  dump_values(type, locate_global(tensor, count * width_of(type)), label, count,
              [](int64_t) { return false; });
}

}  // namespace omf_sim
