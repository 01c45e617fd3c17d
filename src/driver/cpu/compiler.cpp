#include "driver/cpu/compiler.h"

#include "support/error.h"

#ifdef VYRE_LLVM_LIBRARY

#include <dlfcn.h>
#include <llvm-c/Analysis.h>
#include <llvm-c/Core.h>
#include <llvm-c/IRReader.h>
#include <llvm-c/TargetMachine.h>
#include <llvm-c/Transforms/PassBuilder.h>
#include <sys/stat.h>

#include <memory>

namespace vyre::cpu {
namespace {

// The text is vector code already, and vyre has simplified it, so a few cheap passes are enough.
// LLVM's standard pipelines take several times as long and gain nothing.
constexpr const char* kPasses = "function(mem2reg,early-cse,simplifycfg,instsimplify,adce)";

void* open_library() {
  void* library = dlopen(VYRE_LLVM_LIBRARY, RTLD_LAZY | RTLD_LOCAL);
  if (library == nullptr) throw system_failure("cannot load LLVM: {}", dlerror());
  for (const char* target : {"X86", "AArch64"}) {
    for (const char* part : {"TargetInfo", "Target", "TargetMC", "AsmPrinter"}) {
      void* initialize = dlsym(library, fmt::format("LLVMInitialize{}{}", target, part).c_str());
      if (initialize != nullptr) reinterpret_cast<void (*)()>(initialize)();
    }
  }
  return library;
}

void* find_function(const char* name) {
  // LLVM cannot be unloaded safely, so it stays for the life of the process.
  static void* const library = open_library();
  void* function = dlsym(library, name);
  if (function == nullptr) throw system_failure("{} has no {}", VYRE_LLVM_LIBRARY, name);
  return function;
}

// LLVM(Foo) is the function LLVMFoo of the C API.
#define LLVM(name) reinterpret_cast<decltype(&LLVM##name)>(find_function("LLVM" #name))

template <typename T>
std::unique_ptr<T, void (*)(T*)> owned(T* handle, void (*dispose)(T*)) {
  return {handle, dispose};
}

std::string take(char* message) {
  return message == nullptr ? "" : owned(message, LLVM(DisposeMessage)).get();
}

void check(bool failed, char* const& message, std::string_view action) {
  const std::string text = take(message);
  if (failed) internal_error(fmt::format("LLVM could not {}: {}", action, text));
}

auto create_target_machine(const Machine& machine) {
  const bool is_host = machine.triple.empty();
  const std::string triple = is_host ? take(LLVM(GetDefaultTargetTriple)()) : machine.triple;
  const std::string model = is_host ? take(LLVM(GetHostCPUName)()) : "generic";
  std::string features = is_host ? take(LLVM(GetHostCPUFeatures)()) : "";
  if (!features.empty() && !machine.features.empty()) features += ',';
  features += machine.features;

  LLVMTargetRef target = nullptr;
  char* message = nullptr;
  if (LLVM(GetTargetFromTriple)(triple.c_str(), &target, &message) != 0) {
    throw system_failure("LLVM cannot compile for {}: {}", triple, take(message));
  }
  return owned(LLVM(CreateTargetMachine)(target, triple.c_str(), model.c_str(), features.c_str(),
                                         LLVMCodeGenLevelLess, LLVMRelocPIC, LLVMCodeModelSmall),
               LLVM(DisposeTargetMachine));
}

auto parse(LLVMContextRef context, const std::string& text) {
  LLVMMemoryBufferRef source =
      LLVM(CreateMemoryBufferWithMemoryRange)(text.c_str(), text.size(), "vyre", 1);
  LLVMModuleRef module = nullptr;
  char* message = nullptr;
  check(LLVM(ParseIRInContext)(context, source, &module, &message) != 0, message, "read a kernel");
  return owned(module, LLVM(DisposeModule));
}

void optimize(LLVMModuleRef module, LLVMTargetMachineRef machine) {
  LLVM(SetTarget)(module, take(LLVM(GetTargetMachineTriple)(machine)).c_str());
  const auto layout = owned(LLVM(CreateTargetDataLayout)(machine), LLVM(DisposeTargetData));
  LLVM(SetModuleDataLayout)(module, layout.get());

  char* message = nullptr;
  check(LLVM(VerifyModule)(module, LLVMReturnStatusAction, &message) != 0, message,
        "verify a kernel");
  const auto options = owned(LLVM(CreatePassBuilderOptions)(), LLVM(DisposePassBuilderOptions));
  if (LLVMErrorRef error = LLVM(RunPasses)(module, kPasses, machine, options.get())) {
    internal_error(owned(LLVM(GetErrorMessage)(error), LLVM(DisposeErrorMessage)).get());
  }
}

}  // namespace

std::optional<LlvmLibrary> find_llvm() {
  struct stat status{};
  if (stat(VYRE_LLVM_LIBRARY, &status) != 0) return std::nullopt;
  return LlvmLibrary{VYRE_LLVM_VERSION, fmt::format("{} {}", status.st_size, status.st_mtime)};
}

Bytes compile_object(const std::string& text, const Machine& machine) {
  const auto target_machine = create_target_machine(machine);
  const auto context = owned(LLVM(ContextCreate)(), LLVM(ContextDispose));
  const auto module = parse(context.get(), text);
  optimize(module.get(), target_machine.get());

  LLVMMemoryBufferRef buffer = nullptr;
  char* message = nullptr;
  check(LLVM(TargetMachineEmitToMemoryBuffer)(target_machine.get(), module.get(), LLVMObjectFile,
                                              &message, &buffer) != 0,
        message, "generate code");
  const auto object = owned(buffer, LLVM(DisposeMemoryBuffer));
  return Bytes::copy_of(
      std::as_bytes(std::span(LLVM(GetBufferStart)(buffer), LLVM(GetBufferSize)(buffer))));
}

}  // namespace vyre::cpu

#else

namespace vyre::cpu {

std::optional<LlvmLibrary> find_llvm() { return std::nullopt; }

Bytes compile_object(const std::string& /*text*/, const Machine& /*machine*/) {
  throw system_failure("vyre was built without LLVM");
}

}  // namespace vyre::cpu

#endif
