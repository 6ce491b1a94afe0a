//! Joins a module's types to the kernel's, since the loader reads only one set.

use std::{fs, io};

const FOLDER: &str = "/sys/kernel/btf";
/// A header has six words. The last four are where the types and the names are, and their lengths.
const HEADER_BYTES: usize = 24;

/// Returns the kernel's BTF, with that of the module if one of this name is loaded.
pub fn kernel_with(module: &str) -> io::Result<Vec<u8>> {
    let kernel = fs::read(format!("{FOLDER}/vmlinux"))?;
    let module = fs::read(format!("{FOLDER}/{module}")).unwrap_or_default();
    Ok(joined(&kernel, &module).unwrap_or(kernel))
}

/// A module numbers its types and names on from the kernel's, so they only need to be appended.
fn joined(kernel: &[u8], module: &[u8]) -> Option<Vec<u8>> {
    let ([more_types, more_names], [types, names]) = (sections(module)?, sections(kernel)?);
    let (types_bytes, names_bytes) =
        (types.len() + more_types.len(), names.len() + more_names.len());
    let words = [HEADER_BYTES, 0, types_bytes, types_bytes, names_bytes];
    let header = words.map(|word| (word as u32).to_ne_bytes());
    Some([&kernel[..4], header.as_flattened(), types, more_types, names, more_names].concat())
}

/// Returns the types and the names.
fn sections(btf: &[u8]) -> Option<[&[u8]; 2]> {
    let word =
        |index: usize| Some(u32::from_ne_bytes(*btf.get(4 * index..)?.first_chunk()?) as usize);
    let section = |index| btf.get(word(1)? + word(index)?..)?.get(..word(index + 1)?);
    Some([section(2)?, section(4)?])
}
