"""Generated pictures and simulated faults."""
