// The main function of a program that runs one kernel on the floats of its standard input.
#pragma once

#include <acl/acl.h>

#include <cstdio>
#include <cstdlib>

template <class Launch>
int probe(int inputs, const Launch& launch) {
  static char bytes[1 << 24];
  const size_t given = std::fread(bytes, 1, sizeof bytes, stdin), size = given / inputs;
  void *stream, *in, *out;
  if (aclInit(nullptr) || aclrtSetDevice(0) || aclrtCreateStream(&stream) ||
      aclrtMalloc(&in, given, ACL_MEM_MALLOC_HUGE_FIRST) ||
      aclrtMalloc(&out, size, ACL_MEM_MALLOC_HUGE_FIRST) ||
      aclrtMemcpy(in, given, bytes, given, ACL_MEMCPY_HOST_TO_DEVICE)) {
    return 2;
  }
  launch(static_cast<uint8_t*>(in), static_cast<uint8_t*>(out), size / sizeof(float), stream);
  if (aclrtSynchronizeStream(stream) ||
      aclrtMemcpy(bytes, size, out, size, ACL_MEMCPY_DEVICE_TO_HOST)) {
    std::fputs(aclGetRecentErrMsg(), stderr);
    return 1;
  }
  std::fwrite(bytes, 1, size, stdout);
  return 0;
}
