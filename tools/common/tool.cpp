#include "common/tool.h"

#include <fcntl.h>
#include <unistd.h>

#include <algorithm>
#include <csignal>
#include <new>

#include "common/json.h"

namespace vyre {
namespace {

Error current_error() {
  try {
    try {
      throw;
    } catch (const Error&) {
      throw;
    } catch (const std::bad_alloc&) {
      throw system_failure("out of memory");
    } catch (const std::exception& other) {
      internal_error(other.what());
    }
  } catch (const Error& error) {
    return error;
  }
}

// A file opened later must not take the number of a closed stream, and with it what is printed.
// The stand-in is open the wrong way, so using it still fails.
void occupy_closed_streams() {
  for (const int stream : {STDIN_FILENO, STDOUT_FILENO, STDERR_FILENO}) {
    if (fcntl(stream, F_GETFD) < 0) open("/dev/null", stream == STDIN_FILENO ? O_WRONLY : O_RDONLY);
  }
}

// Holds back this thread's SIGPIPE until the end of a scope.
class HeldPipeSignal {
 public:
  HeldPipeSignal() { change(SIG_BLOCK); }
  HeldPipeSignal(const HeldPipeSignal&) = delete;
  HeldPipeSignal& operator=(const HeldPipeSignal&) = delete;
  ~HeldPipeSignal() { change(SIG_UNBLOCK); }

  static bool is_pending() {
    sigset_t pending;
    return sigpending(&pending) == 0 && sigismember(&pending, SIGPIPE) == 1;
  }

 private:
  static void change(int how) {
    sigset_t signals;
    sigemptyset(&signals);
    sigaddset(&signals, SIGPIPE);
    pthread_sigmask(how, &signals, nullptr);
  }
};

}  // namespace

int tool_main(const char* tool, const char* summary, int argc, const char* const* argv,
              ExitStatus (*body)(CommandLine&)) {
  occupy_closed_streams();
  std::signal(SIGPIPE, SIG_DFL);     // Even if the parent ignores it, `| head` is no error.
  std::signal(SIGXFSZ, [](int) {});  // The write then fails, and is reported.
  try {
    CommandLine command(tool, summary, argc, argv);
    return static_cast<int>(body(command));
  } catch (const CommandLine::Finished&) {
    return static_cast<int>(ExitStatus::Success);
  } catch (...) {
    const Error error = current_error();
    // The arguments may be what failed to parse.
    const bool json = std::find(argv, argv + argc, std::string_view("--json")) != argv + argc;
    print_diagnostic(error, "error", tool, json);
    return static_cast<int>(error.status);
  }
}

void print_out(std::string_view text) { write_all(STDOUT_FILENO, text, "standard output"); }

void print_err(std::string_view text) { std::fwrite(text.data(), 1, text.size(), stderr); }

void print_diagnostic(const Error& error, std::string_view severity, std::string_view tool,
                      bool json) {
  if (json) return print_err(diagnostic_json(error, severity).line());
  std::string text = render(error, tool);
  constexpr std::string_view kError = ": error: ";
  const std::size_t place = error.position.file.size();
  print_err(text.replace(text.find(kError, place), kError.size(), fmt::format(": {}: ", severity)));
}

void print_then_commit(const std::function<void()>& print, OutputFiles& files) {
  const HeldPipeSignal held;
  try {
    print();
  } catch (const Error&) {
    if (!HeldPipeSignal::is_pending()) throw;
  }
  files.commit();
}

}  // namespace vyre
