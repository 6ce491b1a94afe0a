//! Compares separate invocations.
