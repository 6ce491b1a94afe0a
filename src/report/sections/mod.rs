//! The sections of a record's report.

pub mod case_details;
pub mod comparisons;
pub mod findings;
pub mod hosts;
pub mod huge_pages;
pub mod layers;
pub mod overview;
pub mod requirements;
pub mod toll;
pub mod tune;
pub mod zones;
