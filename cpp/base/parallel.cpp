#include "base/parallel.hpp"

#include <algorithm>
#include <atomic>
#include <chrono>
#include <condition_variable>
#include <cstdlib>
#include <exception>
#include <memory>
#include <mutex>
#include <system_error>
#include <thread>
#include <vector>

#ifdef _OPENMP
#include <omp.h>
#endif
#if __has_include(<sys/resource.h>)
#include <sys/resource.h>
#endif

namespace tv {
namespace {

using Clock = std::chrono::steady_clock;
constexpr std::chrono::milliseconds poll_interval{50};

struct Cancelled {};

thread_local void (*poll_for_interrupt)() = nullptr;
thread_local Clock::time_point next_poll;
thread_local const std::atomic<bool>* team_failed = nullptr;

#ifdef _OPENMP
// OpenMP ends the process if it cannot get memory for a thread, as may happen under `ulimit -v`.
bool memory_is_limited() {
#ifdef RLIMIT_AS
  for (const auto resource : {RLIMIT_AS, RLIMIT_DATA}) {
    rlimit limit;
    if (getrlimit(resource, &limit) == 0 && limit.rlim_cur != RLIM_INFINITY) return true;
  }
#endif
  return false;
}

// Under OMP_PROC_BIND each fresh pool starts at the first core, so all callers would crowd there.
bool threads_are_pinned() {
#if _OPENMP >= 201307
  return omp_get_proc_bind() != omp_proc_bind_false;
#else
  return false;
#endif
}
#endif

void run_team(int threads, const std::function<void(int)>& work) {
#ifdef _OPENMP
  if (!memory_is_limited() && !threads_are_pinned()) {
#pragma omp parallel num_threads(threads)
    work(omp_get_thread_num());
    return;
  }
#endif
  std::vector<std::thread> others;
  try {
    for (int worker = 1; worker < threads; ++worker) others.emplace_back(std::cref(work), worker);
  } catch (const std::exception&) {
    // The threads that did start share the work.
  }
  work(0);
  for (std::thread& other : others) other.join();
}

// Lets helpers into a loop while it lasts. On a busy machine one may get a core only after the
// work is done, and the caller should not have to wait for that.
class Door {
 public:
  bool enter() {
    const std::lock_guard lock(mutex_);
    inside_ += open_;
    return open_;
  }

  void leave() {
    const std::lock_guard lock(mutex_);
    if (--inside_ == 0) empty_.notify_one();
  }

  // False if helpers are still inside after a while.
  bool close() {
    std::unique_lock lock(mutex_);
    open_ = false;
    return empty_.wait_for(lock, poll_interval, [&] { return inside_ == 0; });
  }

 private:
  std::mutex mutex_;
  std::condition_variable empty_;
  bool open_ = true;
  int inside_ = 0;
};

}  // namespace

#ifdef _OPENMP
bool has_openmp() { return true; }
int openmp_thread_limit() { return omp_get_max_threads(); }
#else
bool has_openmp() { return false; }
int openmp_thread_limit() {
  const char* setting = std::getenv("OMP_NUM_THREADS");
  const int wanted = setting ? std::atoi(setting) : 0;
  return wanted > 0 ? wanted : std::max(1, int(std::thread::hardware_concurrency()));
}
#endif

void checkpoint() {
  if (team_failed && team_failed->load(std::memory_order_relaxed)) throw Cancelled{};
  if (poll_for_interrupt && Clock::now() >= next_poll) {
    poll_for_interrupt();
    next_poll = Clock::now() + poll_interval;
  }
}

void parallel_for(std::ptrdiff_t tasks, int threads,
                  const std::function<void(std::ptrdiff_t, int)>& body) {
  if (threads <= 1 || tasks <= 1) {
    for (std::ptrdiff_t task = 0; task < tasks; ++task) {
      checkpoint();
      body(task, 0);
    }
    return;
  }
  std::atomic<std::ptrdiff_t> next{0};
  std::atomic<bool> failed{false};
  std::exception_ptr failure;
  const auto guarded = [&](auto action) {
    try {
      action();
    } catch (...) {
      if (!failed.exchange(true)) failure = std::current_exception();
    }
  };
  const auto work = [&](int worker) {
    team_failed = &failed;
    guarded([&] {
      for (std::ptrdiff_t task; !failed && (task = next++) < tasks; checkpoint())
        body(task, worker);
    });
    team_failed = nullptr;
  };
  // A fresh thread gets a fresh OpenMP pool, so a forked child never waits for its parent's
  // threads. This thread works outside the pool: it starts at once, where OpenMP would spin until
  // all have a core, and it watches for Ctrl-C.
  const int helpers = int(std::min<std::ptrdiff_t>(threads, tasks)) - 1;
  const auto door = std::make_shared<Door>();
  const auto help = [door, &work](int helper) {
    if (!door->enter()) return;
    work(helper + 1);
    door->leave();
  };
  try {
    std::thread(run_team, helpers, std::function<void(int)>(help)).detach();
  } catch (const std::system_error&) {
    // At the limit of threads or memory, this thread does all the work.
  }
  work(0);
  while (!door->close()) {
    if (!failed) guarded(checkpoint);
  }
  if (failure) std::rethrow_exception(failure);
}

InterruptScope::InterruptScope(void (*poll)()) : outer_(poll_for_interrupt) {
  poll_for_interrupt = poll;
  next_poll = Clock::now() + poll_interval;
}

InterruptScope::~InterruptScope() { poll_for_interrupt = outer_; }

}  // namespace tv
