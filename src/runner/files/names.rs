//! The names in a tree, made without allocating.

use std::ffi::CStr;

const DIGITS: usize = 8;

/// A letter, and a number in hexadecimal.
#[derive(Clone, Copy)]
pub struct Name([u8; DIGITS + 2]);

impl Name {
    pub fn of_directory(number: u64) -> Self {
        Self::new(b'd', number)
    }

    /// Each renaming of the tree swaps the letter.
    #[inline]
    pub fn of_file(number: u64, is_renamed: bool) -> Self {
        Self::new(if is_renamed { b'r' } else { b'f' }, number)
    }

    #[inline]
    fn new(letter: u8, number: u64) -> Self {
        let mut bytes = [0; DIGITS + 2];
        bytes[0] = letter;
        for (place, byte) in bytes[1..=DIGITS].iter_mut().rev().enumerate() {
            *byte = b"0123456789abcdef"[(number >> (4 * place)) as usize & 15];
        }
        Self(bytes)
    }

    /// Returns the number of the file that has this name, if any does.
    pub fn file_number(name: &CStr, is_renamed: bool) -> Option<u64> {
        let number = u64::from_str_radix(name.to_str().ok()?.get(1..)?, 16).ok()?;
        (Self::of_file(number, is_renamed).as_c_str() == name).then_some(number)
    }

    #[inline]
    pub fn as_c_str(&self) -> &CStr {
        CStr::from_bytes_with_nul(&self.0).expect("only the last byte is zero")
    }
}
