//! Points and rectangles, in pixels from the top left.

pub type Pixel = (i32, i32);

#[derive(Clone, Copy, Debug)]
pub struct Rect {
    pub left: i32,
    pub top: i32,
    pub right: i32,
    pub bottom: i32,
}

impl Rect {
    pub fn around((x, y): Pixel, half_width: i32, half_height: i32) -> Self {
        let (left, right) = (x - half_width, x + half_width);
        Self { left, right, top: y - half_height, bottom: y + half_height }
    }

    pub fn contains(self, other: Self) -> bool {
        let across = self.left <= other.left && other.right <= self.right;
        across && self.top <= other.top && other.bottom <= self.bottom
    }

    pub fn overlaps(self, other: Self) -> bool {
        let across = self.left < other.right && other.left < self.right;
        across && self.top < other.bottom && other.top < self.bottom
    }
}
