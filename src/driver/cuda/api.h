// The part of the CUDA driver API that vyre uses. It is declared here, and libcuda is opened on
// first use, so that neither building nor running needs the CUDA Toolkit.
#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <string_view>

namespace vyre::cuda {

using Status = int;  // 0 is success.
using Address = std::uint64_t;
using Context = struct OpaqueContext*;
using Module = struct OpaqueModule*;
using Entry = struct OpaqueEntry*;
using Stream = struct OpaqueStream*;
using Event = struct OpaqueEvent*;
using Graph = struct OpaqueGraph*;
using GraphInstance = struct OpaqueGraphInstance*;
using Linker = struct OpaqueLinker*;

enum class Attribute : std::uint8_t {
  ClockKilohertz = 13,
  Processors = 16,
  MemoryClockKilohertz = 36,
  MemoryBusBits = 37,
  CacheBytes = 38,
  CapabilityMajor = 75,
  CapabilityMinor = 76,
  F32PerF64 = 87,
  CooperativeLaunch = 95,
  SharedBytes = 97,
};

inline constexpr int kMaxDynamicSharedBytes = 8;  // An attribute of an entry.
inline constexpr int kErrorLog = 5;               // Options of the linker.
inline constexpr int kErrorLogSize = 6;
inline constexpr int kPtxInput = 1;
inline constexpr int kThreadLocalCapture = 1;
inline constexpr unsigned kNonBlockingStream = 1;

#define VYRE_CUDA_FUNCTIONS(F)                                                                    \
  F(cuInit, unsigned)                                                                             \
  F(cuDriverGetVersion, int*)                                                                     \
  F(cuGetErrorString, Status, const char**)                                                       \
  F(cuDeviceGetCount, int*)                                                                       \
  F(cuDeviceGet, int*, int)                                                                       \
  F(cuDeviceGetName, char*, int, int)                                                             \
  F(cuDeviceGetAttribute, int*, int, int)                                                         \
  F(cuDevicePrimaryCtxRetain, Context*, int)                                                      \
  F(cuCtxSetCurrent, Context)                                                                     \
  F(cuLinkCreate_v2, unsigned, int*, void**, Linker*)                                             \
  F(cuLinkAddData_v2, Linker, int, const void*, std::size_t, const char*, unsigned, int*, void**) \
  F(cuLinkComplete, Linker, void**, std::size_t*)                                                 \
  F(cuLinkDestroy, Linker)                                                                        \
  F(cuModuleLoadData, Module*, const void*)                                                       \
  F(cuModuleUnload, Module)                                                                       \
  F(cuModuleGetFunction, Entry*, Module, const char*)                                             \
  F(cuFuncSetAttribute, Entry, int, int)                                                          \
  F(cuMemAlloc_v2, Address*, std::size_t)                                                         \
  F(cuMemFree_v2, Address)                                                                        \
  F(cuMemcpyHtoDAsync_v2, Address, const void*, std::size_t, Stream)                              \
  F(cuMemcpyDtoHAsync_v2, void*, Address, std::size_t, Stream)                                    \
  F(cuMemcpyDtoDAsync_v2, Address, Address, std::size_t, Stream)                                  \
  F(cuMemsetD8Async, Address, unsigned char, std::size_t, Stream)                                 \
  F(cuLaunchKernel, Entry, unsigned, unsigned, unsigned, unsigned, unsigned, unsigned, unsigned,  \
    Stream, void**, void**)                                                                       \
  F(cuLaunchCooperativeKernel, Entry, unsigned, unsigned, unsigned, unsigned, unsigned, unsigned, \
    unsigned, Stream, void**)                                                                     \
  F(cuStreamCreate, Stream*, unsigned)                                                            \
  F(cuStreamDestroy_v2, Stream)                                                                   \
  F(cuStreamSynchronize, Stream)                                                                  \
  F(cuStreamBeginCapture_v2, Stream, int)                                                         \
  F(cuStreamEndCapture, Stream, Graph*)                                                           \
  F(cuGraphDestroy, Graph)                                                                        \
  F(cuGraphInstantiateWithFlags, GraphInstance*, Graph, unsigned long long)                       \
  F(cuGraphExecDestroy, GraphInstance)                                                            \
  F(cuGraphLaunch, GraphInstance, Stream)                                                         \
  F(cuEventCreate, Event*, unsigned)                                                              \
  F(cuEventDestroy_v2, Event)                                                                     \
  F(cuEventRecord, Event, Stream)                                                                 \
  F(cuEventSynchronize, Event)                                                                    \
  F(cuEventElapsedTime, float*, Event, Event)

struct Api {
#define VYRE_DECLARE(name, ...) std::add_pointer_t<Status(__VA_ARGS__)> name = nullptr;
  VYRE_CUDA_FUNCTIONS(VYRE_DECLARE)
#undef VYRE_DECLARE
};

// Initialised. Throws a system failure if there is no driver, or no GPU for it.
const Api& api();

// Throws a system failure that says "cannot <action>" and why.
void check(Status status, std::string_view action);

// Owns a handle, given the function that destroys it.
template <typename Handle>
using Owned = std::unique_ptr<std::remove_pointer_t<Handle>, Status (*)(Handle)>;

}  // namespace vyre::cuda
