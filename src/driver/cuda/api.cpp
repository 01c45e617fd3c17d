#include "driver/cuda/api.h"

#include <dlfcn.h>

#include "support/error.h"

namespace vyre::cuda {
namespace {

const char* describe(const Api& driver, Status status) {
  const char* text = "unknown error";
  return driver.cuGetErrorString(status, &text) == 0 ? text : "unknown error";
}

template <typename Function>
void find(void* library, const char* name, Function& function) {
  function = reinterpret_cast<Function>(dlsym(library, name));
  if (function != nullptr) return;
  throw system_failure("the NVIDIA driver has no {}", name)
      .with_remedy("install version 470 of the driver or a later one");
}

Api open_driver() {
  void* const library = dlopen("libcuda.so.1", RTLD_LAZY);
  if (library == nullptr) {
    throw system_failure("cannot load the NVIDIA driver: {}", dlerror())
        .with_remedy("install it, or choose another --backend");
  }
  Api driver;
#define VYRE_FIND(name, ...) find(library, #name, driver.name);
  VYRE_CUDA_FUNCTIONS(VYRE_FIND)
#undef VYRE_FIND
  if (const Status status = driver.cuInit(0)) {
    throw system_failure("cannot start CUDA: {}", describe(driver, status));
  }
  return driver;
}

}  // namespace

const Api& api() {
  static const Api driver = open_driver();
  return driver;
}

void check(Status status, std::string_view action) {
  if (status != 0) throw system_failure("cannot {}: {}", action, describe(api(), status));
}

}  // namespace vyre::cuda
