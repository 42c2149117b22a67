#pragma once

// Lets a job stop between tasks when its scheduler asks, so that what it has finished can be kept.
namespace lockstep::schedulers {

// From now on SIGUSR1 and SIGTERM ask for a stop. A second SIGTERM ends the process at once.
void stop_on_signals();
// So does SIGINT, for a command that has more to do than to exit. A second one ends the process.
void stop_on_interrupt();

// The signal that asked this process to stop, or 0. Any thread may call it.
int stop_signal();

// Throws Stopped if there has been one.
void check_for_stop();

}  // namespace lockstep::schedulers
