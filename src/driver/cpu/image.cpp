// The image is the object's sections, then a stub for each symbol that it lacks. Stubs reach any
// address, so the image can be anywhere. It is never writable and executable at once.
#include "driver/cpu/image.h"

#include <elf.h>
#include <sys/mman.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <cmath>
#include <cstring>
#include <utility>
#include <vector>

#include "support/error.h"

#ifdef __x86_64__
// In the compiler's run-time library, for hosts without F16C.
extern "C" void __extendhfsf2();
extern "C" void __truncsfhf2();
#endif

namespace vyre::cpu {
namespace {

struct Stub {
  std::array<std::uint32_t, 2> jump;  // To `target`.
  const void* target;
};

constexpr std::array<std::uint32_t, 2> kX86Jump = {0x000225ff, 0xcccc0000};  // jmp [rip + 2]
constexpr std::array<std::uint32_t, 2> kArmJump = {0x58000050, 0xd61f0200};  // ldr x16, 8; br x16

template <typename Function>
const void* address_of(Function* function) {
  return reinterpret_cast<const void*>(function);
}

// What LLVM calls where the host lacks an instruction. All of them are exact.
const void* library_function(std::string_view name) {
  using Unary = double(double);
  const std::pair<std::string_view, const void*> functions[] = {
      {"fmaf", address_of(fmaf)},
      {"fma", address_of<double(double, double, double)>(fma)},
      {"floorf", address_of(floorf)},
      {"floor", address_of<Unary>(floor)},
      {"ceilf", address_of(ceilf)},
      {"ceil", address_of<Unary>(ceil)},
      {"truncf", address_of(truncf)},
      {"trunc", address_of<Unary>(trunc)},
      {"rintf", address_of(rintf)},
      {"rint", address_of<Unary>(rint)},
#ifdef __x86_64__
      {"__extendhfsf2", address_of(__extendhfsf2)},
      {"__truncsfhf2", address_of(__truncsfhf2)},
#endif
  };
  for (const auto& [known, address] : functions) {
    if (known == name) return address;
  }
  internal_error(fmt::format("compiled code calls the unknown function {}", name));
}

template <typename T>
void put(std::byte* place, T value) {
  std::memcpy(place, &value, sizeof value);
}

// Sets `count` bits of an AArch64 instruction, from bit `lowest` up.
void set_field(std::byte* place, int lowest, int count, std::uintptr_t value) {
  std::uint32_t instruction = 0;
  std::memcpy(&instruction, place, sizeof instruction);
  const std::uint32_t mask = ((1U << count) - 1) << lowest;
  put(place, (instruction & ~mask) | (static_cast<std::uint32_t>(value << lowest) & mask));
}

// The relocation numbers of the two machines do not overlap.
void relocate(std::uint32_t type, std::byte* place, std::uintptr_t target) {
  const auto here = reinterpret_cast<std::uintptr_t>(place);
  const std::uintptr_t in_page = target & 0xfff;
  switch (type) {
    case R_X86_64_PC32:
    case R_X86_64_PLT32: put(place, static_cast<std::uint32_t>(target - here)); break;
    case R_AARCH64_CALL26:
    case R_AARCH64_JUMP26: set_field(place, 0, 26, (target - here) >> 2); break;
    case R_AARCH64_ADR_PREL_PG_HI21: {
      const std::uintptr_t pages = (target >> 12) - (here >> 12);
      set_field(place, 29, 2, pages);
      set_field(place, 5, 19, pages >> 2);
      break;
    }
    case R_AARCH64_ADD_ABS_LO12_NC:
    case R_AARCH64_LDST8_ABS_LO12_NC: set_field(place, 10, 12, in_page); break;
    case R_AARCH64_LDST16_ABS_LO12_NC: set_field(place, 10, 12, in_page >> 1); break;
    case R_AARCH64_LDST32_ABS_LO12_NC: set_field(place, 10, 12, in_page >> 2); break;
    case R_AARCH64_LDST64_ABS_LO12_NC: set_field(place, 10, 12, in_page >> 3); break;
    case R_AARCH64_LDST128_ABS_LO12_NC: set_field(place, 10, 12, in_page >> 4); break;
    default: internal_error(fmt::format("compiled code has the unknown relocation {}", type));
  }
}

class ElfObject {
 public:
  explicit ElfObject(const Bytes& file)
      : file_(file),
        header(array<Elf64_Ehdr>(0, sizeof(Elf64_Ehdr))[0]),
        sections(array<Elf64_Shdr>(header.e_shoff, header.e_shnum * sizeof(Elf64_Shdr))) {
    for (const Elf64_Shdr& section : sections) {
      if (section.sh_type != SHT_SYMTAB) continue;
      symbols = contents<Elf64_Sym>(section);
      names_ = contents<char>(sections[section.sh_link]);
    }
  }

  template <typename T>
  std::span<const T> contents(const Elf64_Shdr& section) const {
    return array<T>(section.sh_offset, section.sh_size);
  }
  std::string_view name(const Elf64_Sym& symbol) const { return &names_[symbol.st_name]; }

 private:
  template <typename T>
  std::span<const T> array(std::size_t offset, std::size_t bytes) const {
    return {reinterpret_cast<const T*>(file_.data() + offset), bytes / sizeof(T)};
  }

  const Bytes& file_;
  std::span<const char> names_;

 public:
  const Elf64_Ehdr& header;
  std::span<const Elf64_Shdr> sections;
  std::span<const Elf64_Sym> symbols;
};

bool is_loaded(const Elf64_Shdr& section) {
  return section.sh_type == SHT_PROGBITS && (section.sh_flags & SHF_ALLOC) != 0;
}

}  // namespace

Image::Image(const Bytes& object) {
  const ElfObject elf(object);
  std::size_t size = 0;
  const auto reserve = [&](std::size_t bytes, std::size_t alignment) {
    size = (size + alignment - 1) / alignment * alignment + bytes;
    return size - bytes;
  };
  std::vector<std::size_t> offsets;
  for (const Elf64_Shdr& section : elf.sections) {
    offsets.push_back(is_loaded(section)
                          ? reserve(section.sh_size, std::max<std::size_t>(section.sh_addralign, 1))
                          : 0);
  }
  const auto is_missing = [](const Elf64_Sym& symbol) { return symbol.st_shndx == SHN_UNDEF; };
  const auto stubs = std::count_if(elf.symbols.begin(), elf.symbols.end(), is_missing);
  std::size_t next_stub = reserve((stubs + 1) * sizeof(Stub), sizeof(Stub));

  void* pages = mmap(nullptr, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (pages == MAP_FAILED) throw system_failure("cannot allocate {} bytes for code", size);
  pages_.reset(pages, [size](void* start) { munmap(start, size); });
  auto* const base = static_cast<std::byte*>(pages);
  for (std::size_t k = 0; k < offsets.size(); ++k) {
    if (!is_loaded(elf.sections[k])) continue;
    const auto contents = elf.contents<std::byte>(elf.sections[k]);
    std::copy(contents.begin(), contents.end(), base + offsets[k]);
  }

  std::vector<std::byte*> addresses;
  for (const Elf64_Sym& symbol : elf.symbols) {
    std::byte*& address = addresses.emplace_back();
    if (is_missing(symbol) && symbol.st_name != 0) {
      address = base + std::exchange(next_stub, next_stub + sizeof(Stub));
      put(address, Stub{elf.header.e_machine == EM_X86_64 ? kX86Jump : kArmJump,
                        library_function(elf.name(symbol))});
    } else if (symbol.st_shndx < offsets.size()) {
      address = base + offsets[symbol.st_shndx] + symbol.st_value;
      if (ELF64_ST_TYPE(symbol.st_info) == STT_FUNC) functions_.emplace(elf.name(symbol), address);
    }
  }

  for (const Elf64_Shdr& section : elf.sections) {
    if (section.sh_type != SHT_RELA || !is_loaded(elf.sections[section.sh_info])) continue;
    for (const Elf64_Rela& entry : elf.contents<Elf64_Rela>(section)) {
      const auto symbol = reinterpret_cast<std::uintptr_t>(addresses[ELF64_R_SYM(entry.r_info)]);
      relocate(ELF64_R_TYPE(entry.r_info), base + offsets[section.sh_info] + entry.r_offset,
               symbol + entry.r_addend);
    }
  }

  __builtin___clear_cache(static_cast<char*>(pages), static_cast<char*>(pages) + size);
  if (mprotect(pages, size, PROT_READ | PROT_EXEC) != 0) {
    throw system_failure("cannot make compiled code executable: {}", std::strerror(errno))
        .with_remedy("allow this process to run code that it generates, or use vyre-interp");
  }
}

void* Image::function(const std::string& symbol) const {
  const auto found = functions_.find(symbol);
  if (found == functions_.end()) internal_error(fmt::format("compiled code lacks {}", symbol));
  return found->second;
}

}  // namespace vyre::cpu
