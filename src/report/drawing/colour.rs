//! The colours of charts and pages.

#[derive(Clone, Copy)]
pub struct Colour {
    pub light: u32,
    /// A dark page uses this shade instead.
    pub dark: u32,
}

impl Colour {
    pub const PAPER: Self = Self { light: 0xffffff, dark: 0x15181d };
    pub const INK: Self = Self { light: 0x1c2128, dark: 0xe6e9ee };
    pub const QUIET: Self = Self { light: 0x5c6572, dark: 0x9ba5b3 };
    pub const GRID: Self = Self { light: 0xe7eaee, dark: 0x2a3039 };

    /// These are Okabe and Ito's hues, which the colour-blind can tell apart. Indigo and grey
    /// replace their yellow and black, which would vanish on white and pass for text.
    pub const SERIES: [Self; 8] = [
        Self { light: 0x0072b2, dark: 0x3d9be0 },
        Self { light: 0xe69f00, dark: 0xf0b030 },
        Self { light: 0x009e73, dark: 0x1fb88c },
        Self { light: 0xcc79a7, dark: 0xdd8fba },
        Self { light: 0x56b4e9, dark: 0xa5dcfa },
        Self { light: 0xd55e00, dark: 0xe8702a },
        Self { light: 0x332288, dark: 0x8b7bea },
        Self { light: 0x8d939c, dark: 0x858c96 },
    ];

    pub fn of_style(style: usize) -> Self {
        Self::SERIES[style % Self::SERIES.len()]
    }

    /// The digits are capitals, because a dark page's style sheet matches on them.
    pub fn hex(self) -> String {
        format!("#{:06X}", self.light)
    }
}
