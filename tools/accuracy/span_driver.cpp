// Runs the elementwise kernel OMF_KERNEL from standard input to standard output.
// Arguments: the Element, the count, the number of operands, the order.
#include <cstdio>
#include <cstdlib>
#include <vector>

#include "omf/cpu/span.h"

omf::cpu::Kernel OMF_KERNEL;

int main(int argc, char** argv) {
  if (argc != 5) return 2;
  const auto type = omf::Element(std::atoi(argv[1]));
  const int64_t count = std::atoll(argv[2]), bytes = count * omf::size_of(type);
  const int operands = std::atoi(argv[3]);
  std::vector<char> in(operands * bytes), out(bytes);
  if (std::fread(in.data(), 1, in.size(), stdin) != in.size()) return 1;
  OMF_KERNEL({type, in.data(), operands == 2 ? in.data() + bytes : nullptr, out.data(), count,
              std::atoi(argv[4])});
  return std::fwrite(out.data(), 1, out.size(), stdout) != out.size();
}
