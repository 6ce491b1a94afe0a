//! Sweeps a target from first sector to last.
