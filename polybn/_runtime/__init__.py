"""Time limits, memory, threads, executors and progress."""
