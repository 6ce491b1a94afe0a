//! Colours and shapes. A series has one of each, so that colour is never its only sign.

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Colour {
    pub light: u32,
    /// Its replacement on a dark page.
    pub dark: u32,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Shape {
    Circle,
    Square,
    Triangle,
    Diamond,
    TriangleDown,
    Cross,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Style {
    pub colour: Colour,
    pub shape: Shape,
}

impl Colour {
    pub const PAPER: Self = Self { light: 0xffffff, dark: 0x15181d };
    pub const INK: Self = Self { light: 0x1c2128, dark: 0xe6e9ee };
    pub const QUIET: Self = Self { light: 0x5c6572, dark: 0x9ba5b3 };
    pub const GRID: Self = Self { light: 0xe7eaee, dark: 0x2a3039 };

    /// Okabe and Ito's hues, which the colour-blind can tell apart; indigo and grey replace their
    /// yellow and black, which would vanish on white and pass for text.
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

    pub fn all() -> impl Iterator<Item = Self> {
        [Self::PAPER, Self::INK, Self::QUIET, Self::GRID].into_iter().chain(Self::SERIES)
    }
}

impl Style {
    pub const OUTLIER: Self = Self { colour: Colour::INK, shape: Shape::TriangleDown };
    pub const BAD_RANGE: Self = Self { colour: Colour::INK, shape: Shape::Cross };

    /// Five shapes against eight colours give forty styles before one repeats.
    pub fn nth(index: usize) -> Self {
        use Shape::{Circle, Diamond, Square, Triangle, TriangleDown};
        let shapes = [Circle, Square, Triangle, Diamond, TriangleDown];
        Self {
            colour: Colour::SERIES[index % Colour::SERIES.len()],
            shape: shapes[index % shapes.len()],
        }
    }

    /// For the legend of bars, which have no shape of their own.
    pub fn as_swatch(self) -> Self {
        Self { shape: Shape::Square, ..self }
    }
}
