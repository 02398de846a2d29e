// The only home of threading and of interruption.
#pragma once

#include <cstddef>
#include <functional>
#include <memory>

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

class Team;

// While it lives, checkpoint() and parallel_for() on this thread call `poll` some times a second.
// `poll` throws to interrupt. The loops in it share their threads, which end with it.
class InterruptScope {
 public:
  explicit InterruptScope(void (*poll)());
  ~InterruptScope();
  InterruptScope(const InterruptScope&) = delete;
  InterruptScope& operator=(const InterruptScope&) = delete;

 private:
  std::unique_ptr<Team> team_;
  Team* outer_team_;
  void (*outer_poll_)();
};

// What the parallel loops of a call would take if each thread had a core, in seconds of CPU time.
struct Rehearsal {
  double work = 0;     // of all threads together
  double longest = 0;  // of the busiest thread of each loop
  int loops = 0;
  int starts = 0;  // how often threads would be started
};

// Makes `call` with the loops of this thread split as usual, but run on this thread alone. It
// tells benchmarks how a machine with more cores would share the work.
Rehearsal rehearse(const std::function<void()>& call);

}  // namespace tv
