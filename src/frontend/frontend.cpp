#include "frontend/frontend.h"

#include <filesystem>

#include "frontend/limits.h"
#include "frontend/parser.h"
#include "frontend/top_level.h"
#include "ir/producers.h"
#include "ir/verifier.h"
#include "support/file.h"

namespace vyre {
namespace frontend {
namespace {

namespace fs = std::filesystem;

// The main file and its imports, each parsed once.
class Sources {
 public:
  Sources(const Source& source, Context& context) : context_(context) {
    const bool is_piped = source.path == "-";
    Module& main = modules_.emplace_back();
    main.file = {is_piped ? "<stdin>" : source.path, source.text};
    const fs::path name = fs::path(main.file.path).filename();
    context_.program.files[FileId::Main] = name.string();
    if (!is_piped) main_path_ = source.path;
    parse(main, name, 0);
    if (main.printed_from != nullptr) context_.program.files[FileId::Main] = *main.printed_from;
  }

  const Module& main() const { return modules_.front(); }

  std::vector<std::string> dependencies() const {
    std::vector<std::string> paths;
    for (const Module& module : modules_) {
      if (&module != &main()) paths.push_back(module.file.path);
    }
    return paths;
  }

  // Turns a place in the Program into one in the user's files.
  void show_source(SourcePosition& position) const {
    for (const Module& module : modules_) {
      if (module.printed_from != nullptr || position.line == 0) continue;
      if (context_.program.files[module.file.id] != position.file) continue;
      position = Location{&module.file, position.line, position.column}.position();
      return;
    }
  }

 private:
  // `name` is relative to the main file's folder, so that a Program is the same on any machine.
  void parse(Module& module, const fs::path& name, std::uint32_t depth) {
    parse_module(module, [&](const std::string& path, const Location& where) {
      if (depth == kMaxImportDepth) {
        throw error_at(where, "imports nest more than {} deep", kMaxImportDepth);
      }
      const fs::path written = path;
      const fs::path own_name =
          written.is_absolute() ? written.filename() : name.parent_path() / written;
      return load(fs::path(module.file.path).parent_path() / written, own_name.lexically_normal(),
                  where, depth + 1);
    });
  }

  Import load(const fs::path& path, const fs::path& name, const Location& where,
              std::uint32_t depth) {
    std::error_code failure;
    if (by_path_.empty()) by_path_.try_emplace(fs::canonical(main_path_, failure), &main());
    const fs::path identity = fs::canonical(path, failure);
    if (failure || !fs::is_regular_file(identity, failure)) {
      throw error_at(where, "cannot import '{}': {}", path.string(),
                     failure ? failure.message() : "it is not a regular file")
          .with_remedy("the path is relative to the file that has the import");
    }
    const auto [entry, is_new] = by_path_.try_emplace(identity);
    if (!is_new) return {entry->second, false};

    Module& module = modules_.emplace_back();
    entry->second = &module;
    module.contents = located(where, [&] { return read_file(identity.string()); });
    module.file = {path.string(), module.contents.text(), context_.file_named(name.string())};
    parse(module, name, depth);
    return {&module, true};
  }

  Context& context_;
  std::deque<Module> modules_;
  fs::path main_path_;
  std::map<fs::path, const Module*> by_path_;
};

// With no launch to decide a `_`, every store to its buffer would be out of bounds.
void require_producers(const Program& program) {
  std::set<std::string_view> undecided;
  for (const Dimension& dimension : program.dimensions) {
    if (run_decides(program, dimension)) undecided.insert(dimension.name);
  }
  if (undecided.empty()) return;
  for (const auto& [step, producer] : find_producers(program)) {
    for (const Producer::Length& length : producer.lengths) undecided.erase(length.dimension->name);
  }
  for_each_step(program.steps, [&](const Step& step) {
    for_each_use(program, step, [&](BufferId id, Usage usage) {
      const Buffer& buffer = program.buffers[id];
      const std::string* rows =
          buffer.type.shape.empty() ? nullptr : buffer.type.shape[0].symbol_name();
      if (!usage.written || rows == nullptr || !undecided.contains(*rows)) return;
      throw bad_input("'{}' is written here, but no launch decides its length", buffer.name)
          .at(program.position_of(step.origin))
          .with_remedy(fmt::format(
              "count its rows in a kernel, as in {0}[atomic_add({0}.length, 1)] = v", buffer.name));
    });
  });
}

}  // namespace
}  // namespace frontend

using namespace frontend;

BuiltProgram build_program(const Source& source, const OpRegistry& ops,
                           const Definitions& definitions) {
  Declarations declarations;
  Context context(declarations);
  context.ops = &ops;
  const Sources sources(source, context);
  const Module& main = sources.main();
  if (main.top.statements.empty() && main.printed_from == nullptr) {
    throw bad_input("the source is empty")
        .at({main.file.path})
        .with_remedy(source.path == "-" ? "a command earlier in the pipe may have failed" : "");
  }
  TopLevel top_level(declarations, context, ops, definitions);
  top_level.run(main);
  top_level.finish(main);
  try {
    if (main.printed_from == nullptr) require_producers(context.program);
    verify(context.program, ops);
  } catch (Error& error) {
    sources.show_source(error.position);
    for (Note& note : error.notes) sources.show_source(note.position);
    throw;
  }
  return {std::move(context.program), sources.dependencies()};
}

Program build_expression(std::string_view expression, const OpRegistry& ops) {
  Module module;
  module.file = {"<expression>", expression};
  const Expr& expr = parse_expression(module);
  const Declarations none;
  Context context(none);
  context.ops = &ops;
  Program& program = context.program;
  program.files[FileId::Main] = module.file.path;

  GroupBuilder group(program, {});
  Body body(context, group, Body::Kind::Group, none.globals);
  const std::vector<Val> elements = body.elements(body.evaluate(expr));
  const Shape shape = elements.size() == 1 ? Shape() : Shape{elements.size()};
  const BufferId result = program.buffers.add(
      {.name = "result", .role = Role::Out, .type = {elements[0].scalar(), shape}});
  const std::vector<Val> indices(shape.size(), group.u32(0));
  group.array_of(result).store(indices, pack(elements));
  program.steps.push_back({group.finish_group(), context.origin_of(expr.location)});
  verify(program, ops);
  return std::move(program);
}

struct RoutineLibrary::Parsed {
  Module module;
  Declarations declarations;
};

RoutineLibrary::RoutineLibrary(const Source& source) : parsed_(std::make_unique<Parsed>()) {
  Module& module = parsed_->module;
  module.file = {source.path, source.text};
  parse_module(module, [](const std::string&, const Location& where) -> Import {
    throw error_at(where, "a library of routines cannot import");
  });
  Context context(parsed_->declarations);
  context.trusted = true;
  TopLevel(parsed_->declarations, context, OpRegistry(), {}).run(module);
}

RoutineLibrary::~RoutineLibrary() = default;

Function RoutineLibrary::compile(std::string_view name, std::span<const Scalar> parameters) const {
  const Declarations& declarations = parsed_->declarations;
  Context context(declarations);
  context.trusted = true;
  Builder builder;
  std::vector<Term> arguments;
  std::string signature;
  for (const Scalar type : parameters) {
    arguments.push_back({builder.param(static_cast<std::uint32_t>(arguments.size()), type)});
    signature += fmt::format("{}{}", signature.empty() ? "" : ", ", name_of(type));
  }
  const Definition* function =
      choose_overload(declarations.find(name, Definition::Kind::Fn), arguments, {});
  if (function == nullptr) {
    throw bad_input("{} has no fn {}({})", parsed_->module.file.path, name, signature);
  }

  Body body(context, builder, Body::Kind::Routine, declarations.globals);
  const Term value = {body.inline_call(*function, std::move(arguments), {}), function->location};
  std::vector<Val> results;
  if (!function->results.empty()) {
    for (const Term& item : take_apart(value, function->results.size())) {
      for (const Val& element : body.elements(item)) results.push_back(element);
    }
  }
  builder.emit(Op::Yield, results);
  Function routine = builder.finish();
  for (Inst& inst : routine.body) inst.origin = {};  // They belong to no Program.
  return routine;
}

}  // namespace vyre
