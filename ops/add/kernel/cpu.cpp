#include "omf/cpu/map.h"

#include "kernel/add.h"

namespace {

// Unsigned, so that overflow wraps as in torch. The compiler vectorises this loop.
template <class Word>
void add_integers(const omf::cpu::Span& span) {
  const auto* x = static_cast<const Word*>(span.x);
  std::transform(x, x + span.count, static_cast<const Word*>(span.y), static_cast<Word*>(span.out),
                 omf::add::Value{});
}

}  // namespace

void add_cpu(const omf::cpu::Span& span) {
  if (span.type == omf::Element::kInt32) return add_integers<uint32_t>(span);
  if (span.type == omf::Element::kInt64) return add_integers<uint64_t>(span);
  omf::cpu::map<2>(span, omf::add::Value{});
}
