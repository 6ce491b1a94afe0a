//! The kinds of request that are timed apart.

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum RequestKind {
    Read,
    Write,
    Trim,
    Flush,
}

impl RequestKind {
    pub const ALL: [Self; 4] = [Self::Read, Self::Write, Self::Trim, Self::Flush];

    /// Returns what a failed one could not do.
    pub fn verb(self) -> &'static str {
        match self {
            Self::Read => "read",
            Self::Write | Self::Flush => "write",
            Self::Trim => "trim",
        }
    }
}
