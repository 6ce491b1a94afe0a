//! Searches for the cheapest settings that reach a goal.
