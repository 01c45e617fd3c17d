#include "driver/cpu/thread_pool.h"

#include <algorithm>
#include <chrono>
#include <system_error>

namespace vyre::cpu {
namespace {

// Enough that a thread which is slowed, or has costlier items, does not hold up the rest.
constexpr std::uint64_t kPiecesPerThread = 32;
// Waking a sleeping thread takes tens of microseconds, and the next launch often comes sooner.
constexpr std::chrono::microseconds kSpinTime{100};

void wait_for_change(const std::atomic<std::uint32_t>& counter, std::uint32_t old) {
  const auto deadline = std::chrono::steady_clock::now() + kSpinTime;
  while (counter == old && std::chrono::steady_clock::now() < deadline) {
  }
  counter.wait(old);
}

}  // namespace

struct ThreadPool::Job {
  const Work& work;
  std::uint64_t count;
  std::uint64_t piece;
  std::atomic<std::uint64_t> next = 0;

  void drain(std::uint32_t thread) {
    for (std::uint64_t begin = next.fetch_add(piece); begin < count;
         begin = next.fetch_add(piece)) {
      work(thread, begin, std::min(begin + piece, count));
    }
  }
};

ThreadPool::~ThreadPool() {
  stopping_ = true;
  ++signals_;
  signals_.notify_all();
  for (std::thread& helper : helpers_) helper.join();
}

void ThreadPool::run(std::uint64_t count, const Work& work) {
  const std::unique_lock lock(in_use_, std::try_to_lock);
  if (!lock.owns_lock() || size_ == 1) {
    work(0, 0, count);
    return;
  }
  if (helpers_.empty()) start_helpers();

  Job job{work, count, std::max<std::uint64_t>(count / (size_ * kPiecesPerThread), 1)};
  job_ = &job;
  ++signals_;
  signals_.notify_all();
  job.drain(0);
  // A helper that wakes after this finds no job, so there is no need to wait for it.
  job_ = nullptr;
  for (std::uint32_t left = helping_; left != 0; left = helping_) wait_for_change(helping_, left);
}

void ThreadPool::start_helpers() {
  for (std::uint32_t thread = 1; thread < size_; ++thread) {
    try {
      helpers_.emplace_back([this, thread] { help(thread); });
    } catch (const std::system_error&) {
      return;  // At the system's limit on threads, fewer share the work.
    }
  }
}

void ThreadPool::help(std::uint32_t thread) {
  for (std::uint32_t seen = 0;;) {
    wait_for_change(signals_, seen);
    seen = signals_;
    if (stopping_) return;
    ++helping_;
    if (Job* job = job_) job->drain(thread);
    if (--helping_ == 0) helping_.notify_one();
  }
}

}  // namespace vyre::cpu
