#include "base/parallel.hpp"

#include <algorithm>
#include <atomic>
#include <chrono>
#include <condition_variable>
#include <cstdlib>
#include <ctime>
#include <exception>
#include <memory>
#include <mutex>
#include <numeric>
#include <system_error>
#include <thread>
#include <utility>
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
thread_local Team* team_of_call = nullptr;
thread_local Rehearsal* rehearsal = nullptr;

// Under `ulimit -v`, OpenMP ends the process if it cannot get memory for a thread.
bool memory_is_limited() {
#ifdef RLIMIT_AS
  for (const auto resource : {RLIMIT_AS, RLIMIT_DATA}) {
    rlimit limit;
    if (getrlimit(resource, &limit) == 0 && limit.rlim_cur != RLIM_INFINITY) return true;
  }
#endif
  return false;
}

// The C library makes a thread's own variables on first use, and ends the process if it cannot. So
// they are made here, right after a test that there is room, while no other thread of ours works.
bool prepare_this_thread() {
  void* volatile room = std::malloc(1 << 16);
  if (!room) return false;
  std::free(room);
  team_failed = nullptr;
  return std::uncaught_exceptions() == 0;  // makes those that a throw needs
}

#ifdef _OPENMP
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
  if (!threads_are_pinned()) {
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

using Work = std::function<void(int worker)>;

// Lets helpers into each loop while it lasts. On a busy machine one may get a core only after the
// work is done, and the caller should not have to wait for that.
class Door {
 public:
  void open(const Work& work, int workers) {
    {
      const std::lock_guard lock(mutex_);
      work_ = &work, workers_ = workers;
      ++changes_;
    }
    changed_.notify_all();
  }

  // False if helpers are still inside after a while.
  bool close() {
    std::unique_lock lock(mutex_);
    workers_ = 0;
    lock.unlock();
    const auto is_empty = [&] { return inside_ == 0; };
    linger(is_empty);
    lock.lock();
    return empty_.wait_for(lock, poll_interval, is_empty);
  }

  void dismiss() {
    {
      const std::lock_guard lock(mutex_);
      dismissed_ = true;
      ++changes_;
    }
    changed_.notify_all();
  }

  // Works in each loop that has room for this worker, until it is dismissed.
  void serve(int worker) {
    for (unsigned seen = 0;;) {
      const auto has_changed = [&] { return changes_ != seen; };
      linger(has_changed);
      std::unique_lock lock(mutex_);
      changed_.wait(lock, has_changed);
      if (dismissed_) return;
      seen = changes_;
      if (worker >= workers_) continue;
      ++inside_;
      lock.unlock();
      (*work_)(worker);
      lock.lock();
      if (--inside_ == 0) empty_.notify_one();
    }
  }

 private:
  // Waits awake for about as long as it takes to wake a thread that has gone to sleep.
  template <class Condition>
  static void linger(Condition holds) {
    const Clock::time_point end = Clock::now() + std::chrono::microseconds(30);
    while (!holds() && Clock::now() < end) std::this_thread::yield();
  }

  std::mutex mutex_;
  std::condition_variable changed_, empty_;
  const Work* work_ = nullptr;
  int workers_ = 0;
  bool dismissed_ = false;
  std::atomic<int> inside_{0};
  std::atomic<unsigned> changes_{0};
};

double cpu_seconds() { return double(std::clock()) / CLOCKS_PER_SEC; }

// Gives each task to the worker that would be free first, and runs it on this thread.
void rehearse_loop(std::ptrdiff_t tasks, int workers,
                   const std::function<void(std::ptrdiff_t, int)>& body) {
  std::vector<double> busy(workers);
  double last = cpu_seconds();
  for (std::ptrdiff_t task = 0; task < tasks; ++task) {
    checkpoint();
    const auto first_free = std::min_element(busy.begin(), busy.end());
    body(task, int(first_free - busy.begin()));
    const double now = cpu_seconds();
    *first_free += now - std::exchange(last, now);
  }
  rehearsal->work += std::accumulate(busy.begin(), busy.end(), 0.0);
  rehearsal->longest += *std::max_element(busy.begin(), busy.end());
  ++rehearsal->loops;
}

}  // namespace

// The helpers of one calling thread. They start when a loop first needs them.
class Team {
 public:
  ~Team() {
    if (door_) door_->dismiss();
  }

  bool is_busy() const { return is_busy_; }

  // This thread works outside the pool: it starts at once, where OpenMP would spin until all have
  // a core, and it calls `wait` now and then until the others are done. Neither may throw.
  void run(int workers, const Work& work, const std::function<void()>& wait) {
    if (!door_) door_ = std::make_shared<Door>();
    if (workers > size_) grow(workers);
    is_busy_ = true;
    door_->open(work, workers);
    work(0);
    while (!door_->close()) wait();
    is_busy_ = false;
  }

  void rehearse(int workers) {
    rehearsal->starts += workers > size_;
    size_ = std::max(size_, workers);
  }

 private:
  // A fresh thread gets a fresh OpenMP pool, so a forked child never waits for its parent's
  // threads.
  void grow(int workers) {
    const Work help = [door = door_, first = size_](int helper) { door->serve(first + helper); };
    try {
      if (memory_is_limited()) {
        for (int helper = 0; size_ < workers && start_with_care(help, helper); ++helper) ++size_;
      } else {
        std::thread(run_team, workers - size_, help).detach();
        size_ = workers;
      }
    } catch (const std::system_error&) {
      // At the limit of threads or memory, those that there are do all the work.
    }
  }

  // Waits until the new thread has all that it needs, or has given up.
  static bool start_with_care(const Work& help, int helper) {
    enum class State { starting, ready, failed };
    std::atomic<State> state{State::starting};
    std::thread([&state, help, helper] {
      const bool is_ready = prepare_this_thread();
      state = is_ready ? State::ready : State::failed;
      if (is_ready) help(helper);
    }).detach();
    while (state == State::starting) std::this_thread::yield();
    return state == State::ready;
  }

  std::shared_ptr<Door> door_;
  int size_ = 1;
  bool is_busy_ = false;
};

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
  const int workers = int(std::min<std::ptrdiff_t>(threads, tasks));
  Team own;
  Team& team = team_of_call && !team_of_call->is_busy() ? *team_of_call : own;
  if (rehearsal) return team.rehearse(workers), rehearse_loop(tasks, workers, body);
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
  team.run(workers, work, [&] {
    if (!failed) guarded(checkpoint);
  });
  if (failure) std::rethrow_exception(failure);
}

InterruptScope::InterruptScope(void (*poll)())
    : team_(std::make_unique<Team>()),
      outer_team_(std::exchange(team_of_call, team_.get())),
      outer_poll_(std::exchange(poll_for_interrupt, poll)) {
  next_poll = Clock::now() + poll_interval;
}

InterruptScope::~InterruptScope() { team_of_call = outer_team_, poll_for_interrupt = outer_poll_; }

Rehearsal rehearse(const std::function<void()>& call) {
  Rehearsal totals;
  struct Restore {
    Rehearsal* outer;
    ~Restore() { rehearsal = outer; }
  } restore{std::exchange(rehearsal, &totals)};
  call();
  return totals;
}

}  // namespace tv
