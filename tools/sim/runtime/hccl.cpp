// libhccl: no collective is implemented. torch_npu sets one option before its first operator.
#include "errors.h"

extern "C" int HcclSetConfig(int option, int /*value*/) {
  constexpr int kDeterministic = 0;  // the simulator always is
  return option == kDeterministic ? 0 : omf_sim::unimplemented(__func__);
}
