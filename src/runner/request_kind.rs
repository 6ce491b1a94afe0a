//! The kinds of request that are timed apart.

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum RequestKind {
    #[default]
    Read,
    Write,
    Trim,
    Flush,
}

impl RequestKind {
    /// What a failed one could not do.
    pub fn verb(self) -> &'static str {
        match self {
            Self::Read => "read",
            Self::Write | Self::Flush => "write",
            Self::Trim => "trim",
        }
    }
}
