// Shares a range of work among threads, which start on first use.
#pragma once

#include <atomic>
#include <cstdint>
#include <functional>
#include <mutex>
#include <thread>
#include <vector>

namespace vyre::cpu {

class ThreadPool {
 public:
  // Does items `begin` to `end - 1`, and must not throw. `thread` is below size(), and no two
  // calls of one run have the same at once.
  using Work = std::function<void(std::uint32_t thread, std::uint64_t begin, std::uint64_t end)>;

  explicit ThreadPool(std::uint32_t size) : size_(size) {}  // The caller counts as one.
  ThreadPool(const ThreadPool&) = delete;
  ThreadPool& operator=(const ThreadPool&) = delete;
  ~ThreadPool();

  std::uint32_t size() const { return size_; }

  // Returns when all `count` items are done. A piece, once begun, runs to its end on its thread,
  // so it may wait for any piece begun before it. If the pool is busy, the caller works alone.
  void run(std::uint64_t count, const Work& work);

 private:
  struct Job;

  void start_helpers();
  void help(std::uint32_t thread);

  std::uint32_t size_;
  std::mutex in_use_;
  std::vector<std::thread> helpers_;
  std::atomic<Job*> job_ = nullptr;
  std::atomic<std::uint32_t> signals_ = 0;  // Counts up for each job, and to stop.
  std::atomic<std::uint32_t> helping_ = 0;  // The helpers that may be looking at job_.
  std::atomic<bool> stopping_ = false;
};

}  // namespace vyre::cpu
