//! What `diff` prints.
