// The only home of threading and of interruption.
#pragma once

#include <cstddef>
#include <functional>

namespace tv {

bool has_openmp();

// What OMP_NUM_THREADS and threadpoolctl allow the calling thread.
int openmp_thread_limit();

// Runs body(task, worker) for every task below `tasks`, with worker < threads. The first exception
// stops the remaining tasks and is rethrown.
void parallel_for(std::ptrdiff_t tasks, int threads,
                  const std::function<void(std::ptrdiff_t task, int worker)>& body);

// Throws if the user has interrupted the call or another task has failed. Long loops call it at
// least every few milliseconds; it costs about as much as reading the clock.
void checkpoint();

// While it lives, checkpoint() and parallel_for() on this thread call `poll` some times a second.
// `poll` throws to interrupt.
class InterruptScope {
 public:
  explicit InterruptScope(void (*poll)());
  ~InterruptScope();
  InterruptScope(const InterruptScope&) = delete;
  InterruptScope& operator=(const InterruptScope&) = delete;

 private:
  void (*outer_)();
};

}  // namespace tv
