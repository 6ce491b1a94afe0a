//! Reads a record, and says clearly what is wrong with a file that is not one.

use std::fs::File;
use std::io::{self, Read};
use std::path::{Path, PathBuf};

use serde::Deserialize;

use super::{FORMAT, Record, total};
use crate::failure::{Failure, Result};
use crate::plan::Bytes;

/// Some fifty thousand trials; the limit stops a device or an endless pipe from filling memory.
const LARGEST: Bytes = Bytes::gib(1);
const LARGEST_AT_ONCE: Bytes = Bytes::gib(4);
const MOST_AT_ONCE: usize = 10_000;

const MAKE_ONE: &str = "records are what `iotoll run --json FILE` saves";

#[derive(Deserialize)]
struct Header {
    format: Option<serde_json::Value>,
    #[serde(rename = "fio version")]
    fio_version: Option<String>,
    #[serde(default)]
    tool: serde_json::Value,
}

impl Record {
    /// `-` is standard input.
    pub fn load_all(paths: &[PathBuf]) -> Result<Vec<Self>> {
        let cure = "give fewer at a time";
        if paths.len() > MOST_AT_ONCE {
            let cause = format!("{} records are over the limit of {MOST_AT_ONCE}", paths.len());
            return Err(Failure::usage(cause, cure));
        }
        let sizes = paths.iter().filter_map(|path| path.metadata().ok().filter(|m| m.is_file()));
        let size = Bytes(total(sizes.map(|metadata| metadata.len().min(LARGEST.0))));
        if size > LARGEST_AT_ONCE {
            let cause = format!("the records hold {size}, over the limit of {LARGEST_AT_ONCE}");
            return Err(Failure::usage(cause, cure));
        }
        paths.iter().map(|path| Self::load(path)).collect()
    }

    fn load(path: &Path) -> Result<Self> {
        let name = path.display().to_string();
        let too_large = || Failure::usage(format!("{name} is over {LARGEST}, the limit"), MAKE_ONE);
        if path.metadata().is_ok_and(|metadata| metadata.len() > LARGEST.0) {
            return Err(too_large());
        }
        let read = || -> io::Result<Vec<u8>> {
            let source: Box<dyn Read> =
                if name == "-" { Box::new(io::stdin()) } else { Box::new(File::open(path)?) };
            let (mut source, mut bytes) = (source.take(Bytes::PAGE.0), Vec::new());
            source.read_to_end(&mut bytes)?;
            if decode(&bytes).trim_start().starts_with('{') {
                source.set_limit(LARGEST.0);
                source.read_to_end(&mut bytes)?;
            }
            Ok(bytes)
        };
        let bytes =
            read().map_err(|error| Failure::unusable(format_args!("read {name}"), error))?;
        if bytes.len() as u64 > LARGEST.0 {
            return Err(too_large());
        }
        Self::parse(&bytes, &name)
    }

    pub fn parse(bytes: &[u8], name: &str) -> Result<Self> {
        let text = &decode(bytes);
        let foreign = |what: &str| Failure::usage(format!("{name} is {what}"), MAKE_ONE);
        let damaged = |error: serde_json::Error| {
            let cause = if error.is_eof() {
                format!("{name} is a damaged record: it is cut short")
            } else {
                format!("{name} is a damaged record: {error}")
            };
            Failure::usage(cause, "use a whole, unedited copy, or measure again")
        };
        if text.trim().is_empty() {
            return Err(foreign("empty, not an iotoll record"));
        } else if !text.trim_start().starts_with('{') {
            return Err(foreign("not an iotoll record"));
        }
        let header: Header = serde_json::from_str(text).map_err(damaged)?;
        match header.format.as_ref().and_then(serde_json::Value::as_u64) {
            _ if header.fio_version.is_some() => Err(foreign("fio's output, not an iotoll record")),
            None | Some(0) if header.tool["name"] == "iotoll" => {
                Err(damaged(serde::de::Error::custom("its format is not a whole number from 1 up")))
            }
            None | Some(0) => Err(foreign("JSON, but not an iotoll record")),
            Some(format) if format > FORMAT.into() => Err(Failure::usage(
                format!(
                    "{name} has the newer format {format}, and this iotoll reads up to {FORMAT}"
                ),
                "upgrade iotoll",
            )),
            Some(_) => serde_json::from_str(text).map_err(damaged),
        }
    }
}

/// Records travel through editors and Windows shells, which add a byte-order mark or use UTF-16.
fn decode(bytes: &[u8]) -> String {
    let utf16 = |rest: &[u8], unit: fn([u8; 2]) -> u16| {
        let units: Vec<_> = rest.as_chunks().0.iter().copied().map(unit).collect();
        String::from_utf16_lossy(&units)
    };
    match bytes {
        [0xff, 0xfe, rest @ ..] => utf16(rest, u16::from_le_bytes),
        [0xfe, 0xff, rest @ ..] => utf16(rest, u16::from_be_bytes),
        [0xef, 0xbb, 0xbf, rest @ ..] | rest => String::from_utf8_lossy(rest).into_owned(),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_kind_of_wrong_file_is_named() {
        for (text, cause) in [
            ("", "empty"),
            ("a,b\n1,2", "not an iotoll record"),
            (r#"{"fio version": "fio-3.41"}"#, "fio's output"),
            (r#"{"format": "yaml"}"#, "JSON, but not"),
            (r#"{"format": "1", "tool": {"name": "iotoll"}}"#, "damaged record: its format"),
            (r#"{"format": 2, "cases": 7}"#, "newer format 2"),
            (r#"{"format": 1, "tool": {"#, "cut short"),
            (r#"{"format": 1}"#, "missing field"),
        ] {
            let failure = Record::parse(text.as_bytes(), "x").unwrap_err();
            assert!(failure.cause.contains(cause), "{text}: {failure}");
        }
    }

    #[test]
    fn unknown_fields_and_other_encodings_are_read() {
        let record = Record { format: FORMAT, started: "é".to_owned(), ..Record::default() };
        let text =
            serde_json::to_string(&record).unwrap().replacen('{', "\u{feff}{\"new\":[1],", 1);
        let utf16: Vec<u8> = text.encode_utf16().flat_map(u16::to_le_bytes).collect();
        for bytes in [text.as_bytes(), &utf16] {
            assert_eq!(Record::parse(bytes, "x").unwrap().started, "é");
        }
    }
}
