// Uses the runtime as a C program and as the Ascend C model do. Each check_ function returns the
// line that failed, or 0.
#include <acl/acl.h>
#include <aclnn/aclnn_base.h>
#include <omf_sim/runtime.h>

#include <cstring>
#include <stdexcept>
#include <thread>

#define EXPECT(condition) \
  if (!(condition)) return __LINE__

namespace {

bool refused(aclError status, const char* words) {
  const char* message = aclGetRecentErrMsg();
  return status != ACL_SUCCESS && message && std::strstr(message, words);
}

char* device_block(size_t size) {
  void* address = nullptr;
  aclrtSetDevice(0);
  aclrtMalloc(&address, size, ACL_MEM_MALLOC_HUGE_FIRST);
  return static_cast<char*>(address);
}

int first_byte(const char* address) {
  unsigned char byte = 0;
  return aclrtMemcpy(&byte, 1, address, 1, ACL_MEMCPY_DEVICE_TO_HOST) ? -1 : byte;
}

int runs = 0;

void launch(aclrtStream stream, int64_t blocks) {
  omf_sim::enqueue_launch(stream, blocks, [](int) { ++runs; });
}

}  // namespace

extern "C" {

aclnnStatus aclnnInplaceCopyGetWorkspaceSize(aclTensor*, const aclTensor*, uint64_t*,
                                             aclOpExecutor**);
aclnnStatus aclnnInplaceCopy(void*, uint64_t, aclOpExecutor*, aclrtStream);

void launch_faulty_kernel(void* stream) {
  omf_sim::enqueue(stream, [](int) { throw std::runtime_error("faulty_kernel went wrong"); });
}

size_t block_size(const void* address) { return omf_sim::find_allocation(address).value().size; }

int read_device_memory() { return *device_block(4); }

void report_kernels(const char* json) {
  omf_sim::add_report_section("kernels", [text = std::string(json)] { return text; });
}

int check_blocks_are_exact_and_poisoned() {
  char host[8];
  char* block = device_block(7);
  EXPECT(block_size(block + 6) == 7 && !omf_sim::find_allocation(block + 7));
  EXPECT(!omf_sim::find_allocation(host));
  EXPECT(first_byte(block) == 0xff);
  EXPECT(
      refused(aclrtMemcpy(host, 8, block, 8, ACL_MEMCPY_DEVICE_TO_HOST), "overrun a block of 7"));
  EXPECT(refused(aclrtMemcpy(host, 8, block, 4, ACL_MEMCPY_HOST_TO_DEVICE), "kind of copy"));
  EXPECT(refused(aclrtMemcpy(host, 2, block, 4, ACL_MEMCPY_DEVICE_TO_HOST), "larger"));
  EXPECT(aclrtFree(block) == ACL_SUCCESS);
  EXPECT(refused(aclrtFree(block), "live device block"));
  EXPECT(device_block(7) != block && first_byte(block) == -1);
  EXPECT(refused(device_block(size_t{1} << 40) ? 0 : 1, "holds 16 GiB"));
  return 0;
}

int check_work_runs_only_when_awaited() {
  char* block = device_block(1);
  aclrtStream first, second;
  aclrtEvent event;
  EXPECT(!aclrtCreateStream(&first) && !aclrtCreateStream(&second) && !aclrtCreateEvent(&event));
  aclrtMemsetAsync(block, 1, 1, 1, first);
  aclrtRecordEvent(event, first);
  aclrtMemsetAsync(block, 1, 2, 1, first);
  EXPECT(!aclrtSynchronizeStream(second) && first_byte(block) == 0xff);
  aclrtStreamWaitEvent(second, event);
  EXPECT(!aclrtSynchronizeStream(second) && first_byte(block) == 1);
  EXPECT(!aclrtSynchronizeDevice() && first_byte(block) == 2);
  EXPECT(!aclrtDestroyStream(first));
  EXPECT(refused(aclrtSynchronizeStream(first), "does not exist"));
  return 0;
}

int check_freeing_before_the_wait_faults() {
  char* block = device_block(1);
  aclrtMemsetAsync(block, 1, 1, 1, nullptr);
  aclrtFree(block);
  EXPECT(refused(aclrtSynchronizeStream(nullptr), "in no live device block"));
  EXPECT(aclrtSynchronizeStream(nullptr) == ACL_SUCCESS);
  return 0;
}

int check_a_refused_launch_leaves_an_error() {
  constexpr auto kLevel = ACL_RT_THREAD_LEVEL;
  launch(nullptr, 1);
  EXPECT(aclrtGetLastError(kLevel) == ACL_ERROR_RT_CONTEXT_NULL);
  aclrtStream elsewhere;
  EXPECT(!aclrtSetDevice(1) && !aclrtCreateStream(&elsewhere) && !aclrtSetDevice(0));
  launch(elsewhere, 1);
  EXPECT(aclrtGetLastError(kLevel) == ACL_ERROR_RT_STREAM_CONTEXT);
  EXPECT(!aclrtDestroyStream(elsewhere));
  launch(elsewhere, 1);
  EXPECT(refused(aclrtGetLastError(kLevel), "the stream does not exist"));
  launch(nullptr, 65536);
  EXPECT(refused(aclrtGetLastError(kLevel), "from 1 to 65535; got 65536"));

  launch(nullptr, 0);
  launch(nullptr, 65535);
  EXPECT(!aclrtSynchronizeDevice() && runs == 1);
  aclError on_another_thread = -1;
  std::thread([&] { on_another_thread = aclrtGetLastError(kLevel); }).join();
  EXPECT(on_another_thread == ACL_SUCCESS);
  EXPECT(aclrtPeekAtLastError(kLevel) == ACL_ERROR_RT_PARAM_INVALID);
  EXPECT(aclrtGetLastError(kLevel) == ACL_ERROR_RT_PARAM_INVALID);
  return aclrtGetLastError(kLevel);
}

int check_core_limits() {
  constexpr auto kVector = ACL_RT_DEV_RES_VECTOR_CORE;
  const uint32_t all = omf_sim::chip().vector_cores;
  aclrtStream stream;
  uint32_t n = 0;
  EXPECT(!aclrtSetDevice(0) && !aclrtCreateStream(&stream));
  EXPECT(!aclrtGetStreamResLimit(stream, kVector, &n) && n == all);
  EXPECT(refused(aclrtSetDeviceResLimit(0, kVector, all + 1), "at most the chip's"));
  EXPECT(!aclrtSetDeviceResLimit(0, kVector, 4));
  EXPECT(!aclrtGetDeviceResLimit(1, kVector, &n) && n == all);
  EXPECT(!aclrtGetStreamResLimit(stream, ACL_RT_DEV_RES_CUBE_CORE, &n) && n == all / 2);
  EXPECT(!aclrtGetStreamResLimit(stream, kVector, &n) && n == 4);
  EXPECT(!aclrtSetStreamResLimit(stream, kVector, 6));
  EXPECT(!aclrtGetResInCurrentThread(kVector, &n) && n == 4);
  EXPECT(!aclrtUseStreamResInCurrentThread(stream));
  EXPECT(!aclrtGetResInCurrentThread(kVector, &n) && n == 6);
  EXPECT(!aclrtUnuseStreamResInCurrentThread(stream));
  EXPECT(!aclrtGetResInCurrentThread(kVector, &n) && n == 4);

  launch(stream, 6);
  EXPECT(!aclrtSynchronizeDevice() && runs == 1);
  launch(stream, 7);
  EXPECT(refused(aclrtSynchronizeDevice(), "7 blocks exceeds the limit of 6"));
  EXPECT(!aclrtResetStreamResLimit(stream));
  launch(stream, 5);
  EXPECT(refused(aclrtSynchronizeDevice(), "5 blocks exceeds the limit of 4"));
  EXPECT(!aclrtResetDeviceResLimit(0));
  launch(stream, all + 1);
  EXPECT(!aclrtSynchronizeDevice() && runs == 2);
  return 0;
}

int check_tensor_descriptors() {
  const int64_t shape[] = {2, 3}, strides[] = {1, 2}, storage = 6, three = 3;
  char* block = device_block(24);
  aclTensor* t =
      aclCreateTensor(shape, 2, ACL_FLOAT, strides, 1, ACL_FORMAT_ND, &storage, 1, block);
  int64_t *values, offset;
  uint64_t count;
  EXPECT(!aclGetViewShape(t, &values, &count) && count == 2 && values[1] == 3);
  delete[] values;
  EXPECT(!aclGetViewStrides(t, &values, &count) && count == 2 && values[1] == 2);
  delete[] values;
  EXPECT(!aclGetStorageShape(t, &values, &count) && count == 1 && values[0] == 6);
  delete[] values;
  aclDataType type;
  aclFormat format;
  void* address;
  EXPECT(!aclGetViewOffset(t, &offset) && offset == 1);
  EXPECT(!aclGetDataType(t, &type) && type == ACL_FLOAT);
  EXPECT(!aclGetFormat(t, &format) && format == ACL_FORMAT_ND);
  EXPECT(!aclGetRawTensorAddr(t, &address) && address == block);
  EXPECT(aclGetViewOffset(nullptr, &offset) == 161001);

  aclTensor* row = aclCreateTensor(&three, 1, ACL_FLOAT, strides, 0, format, &storage, 1, block);
  aclOpExecutor* executor;
  EXPECT(aclnnInplaceCopyGetWorkspaceSize(row, t, &count, &executor) == 161002);
  EXPECT(aclnnInplaceCopyGetWorkspaceSize(t, nullptr, &count, &executor) == 161001);
  EXPECT(!aclnnInplaceCopyGetWorkspaceSize(t, row, &count, &executor));
  EXPECT(!aclnnInplaceCopy(nullptr, 0, executor, nullptr));
  EXPECT(refused(aclrtSynchronizeStream(nullptr), "aclnnInplaceCopy: 24 bytes at offset 4"));
  return aclDestroyTensor(t) || aclDestroyTensor(row);
}

}  // extern "C"
