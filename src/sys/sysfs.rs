//! Reads the kernel's small text files. Any of them may be missing, which is never an error.

use std::ffi::OsString;
use std::fs;
use std::io::{Read, Seek, SeekFrom};
use std::os::unix::ffi::OsStringExt;
use std::path::{Path, PathBuf};
use std::str::FromStr;

pub fn text(path: impl AsRef<Path>) -> Option<String> {
    fs::read(path).ok().map(|bytes| String::from_utf8_lossy(&bytes).trim().to_owned())
}

/// Reads a table with paths in it. Every byte that is not plain ASCII is escaped as the kernel
/// escapes a space, so that it parts no fields and [`unescape`] gives it back.
pub fn table(path: impl AsRef<Path>) -> String {
    let mut text = String::new();
    for byte in fs::read(path).unwrap_or_default() {
        match byte {
            b'\t' | b'\n' | b' '..=b'~' => text.push(byte.into()),
            _ => text.push_str(&format!("\\{byte:03o}")),
        }
    }
    text
}

/// Whether the kernel's type information has each name. None if it has no such information.
pub fn btf_has_names<const N: usize>(
    path: impl AsRef<Path>,
    names: [&str; N],
) -> Option<[bool; N]> {
    let (mut file, mut header, mut strings) = (fs::File::open(path).ok()?, [0; 24], Vec::new());
    file.read_exact(&mut header).ok()?;
    let word = |index: usize| u64::from(u32::from_ne_bytes(header.as_chunks().0[index]));
    // The strings lie at an offset from the end of the header.
    file.seek(SeekFrom::Start(word(1) + word(4)))
        .and_then(|_| file.read_to_end(&mut strings))
        .ok()?;
    Some(names.map(|name| {
        let name = format!("\0{name}\0");
        // SAFETY: the call only reads the two slices.
        let found = unsafe {
            libc::memmem(strings.as_ptr().cast(), strings.len(), name.as_ptr().cast(), name.len())
        };
        !found.is_null()
    }))
}

pub fn number<T: FromStr>(path: impl AsRef<Path>) -> Option<T> {
    text(path)?.parse().ok()
}

/// Returns the value on the line that starts with `key`, as in `MemTotal:  16384 kB`.
pub fn field<'a>(text: &'a str, key: &str) -> Option<&'a str> {
    let value = |line: &'a str| line.strip_prefix(key)?.trim_start().strip_prefix(':');
    text.lines().find_map(value).map(str::trim)
}

/// Returns the number on the line that starts with `key`, as in `nr_dirty 12`.
pub fn keyed_number(text: &str, key: &str) -> Option<u64> {
    text.lines().find_map(|line| line.strip_prefix(key)?.strip_prefix(' ')?.parse().ok())
}

pub fn entries(folder: impl AsRef<Path>) -> Vec<PathBuf> {
    let entries = fs::read_dir(folder).into_iter().flatten().flatten();
    let mut paths: Vec<_> = entries.map(|entry| entry.path()).collect();
    paths.sort();
    paths
}

pub fn name(path: &Path) -> String {
    path.file_name().unwrap_or_default().to_string_lossy().into_owned()
}

/// The kernel's tables write a space in a path as `\040`.
pub fn unescape(text: &str) -> PathBuf {
    let mut pieces = text.split('\\');
    let mut bytes = pieces.next().unwrap_or_default().as_bytes().to_vec();
    for piece in pieces {
        match piece.get(..3).and_then(|octal| u8::from_str_radix(octal, 8).ok()) {
            Some(byte) => bytes.extend([byte].iter().chain(&piece.as_bytes()[3..])),
            None => bytes.extend(b"\\".iter().chain(piece.as_bytes())),
        }
    }
    OsString::from_vec(bytes).into()
}
