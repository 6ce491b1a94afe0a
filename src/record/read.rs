//! Reads a record or a list of them, and says clearly what is wrong with a file that is neither.

use std::borrow::Cow;
use std::fs::File;
use std::io::{self, Read};
use std::path::{Path, PathBuf};

use serde::Deserialize;
use serde::de::DeserializeOwned;

use super::{FORMAT, Record, migration, total};
use crate::failure::{Failure, Result};
use crate::plan::Bytes;

/// Some fifty thousand trials; the limit stops a device or an endless pipe from filling memory.
const LARGEST: Bytes = Bytes::gib(1);
const LARGEST_AT_ONCE: Bytes = Bytes::gib(4);
const MAX_AT_ONCE: usize = 10_000;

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
    /// The records of each file. `-` is standard input.
    pub fn load_all(paths: &[PathBuf]) -> Result<Vec<Vec<Self>>> {
        let cure = "give fewer at a time";
        let check_count = |count: usize| {
            let cause = format!("{count} records are over the limit of {MAX_AT_ONCE}");
            if count > MAX_AT_ONCE { Err(Failure::usage(cause, cure)) } else { Ok(()) }
        };
        check_count(paths.len())?;
        let sizes = paths.iter().filter_map(|path| path.metadata().ok().filter(|m| m.is_file()));
        let size = Bytes(total(sizes.map(|metadata| metadata.len().min(LARGEST.0))));
        if size > LARGEST_AT_ONCE {
            let cause = format!("the records hold {size}, over the limit of {LARGEST_AT_ONCE}");
            return Err(Failure::usage(cause, cure));
        }
        let files = paths.iter().map(|path| Self::read_file(path)).collect::<Result<Vec<_>>>()?;
        check_count(files.iter().map(Vec::len).sum())?;
        Ok(files)
    }

    fn read_file(path: &Path) -> Result<Vec<Self>> {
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
            if starts_like_records(&decode(&bytes)) {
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

    /// One record, or the list that `report` saves for several.
    pub fn parse(bytes: &[u8], name: &str) -> Result<Vec<Self>> {
        let text = &decode(bytes);
        if text.trim().is_empty() {
            return Err(foreign(name, "empty, not an iotoll record"));
        } else if !starts_like_records(text) {
            return Err(foreign(name, "not an iotoll record"));
        }
        let headers: Vec<Header> = one_or_several(text).map_err(|error| damaged(name, error))?;
        if let [only] = &headers[..] {
            only.check(name)?;
        } else {
            for (number, header) in (1..).zip(&headers) {
                header.check(&format!("item {number} of {name}"))?;
            }
        }
        let records = if headers.iter().all(|header| header.format == Some(FORMAT.into())) {
            one_or_several(text)
        } else {
            one_or_several(text).and_then(|all| all.into_iter().map(migrated).collect())
        };
        records.map_err(|error| damaged(name, error))
    }
}

fn migrated(mut record: serde_json::Map<String, serde_json::Value>) -> serde_json::Result<Record> {
    migration::migrate(&mut record);
    serde_json::from_value(record.into())
}

impl Header {
    fn check(&self, name: &str) -> Result<()> {
        match self.format.as_ref().and_then(serde_json::Value::as_u64) {
            _ if self.fio_version.is_some() => {
                Err(foreign(name, "fio's output, not an iotoll record"))
            }
            None | Some(0) if self.tool["name"] == "iotoll" => {
                let error = serde::de::Error::custom("its format is not a whole number from 1 up");
                Err(damaged(name, error))
            }
            None | Some(0) => Err(foreign(name, "JSON, but not an iotoll record")),
            Some(format) if format > FORMAT.into() => Err(Failure::usage(
                format!(
                    "{name} has the newer format {format}, and this iotoll reads up to {FORMAT}"
                ),
                "upgrade iotoll",
            )),
            Some(_) => Ok(()),
        }
    }
}

fn starts_like_records(text: &str) -> bool {
    let text = text.trim_start();
    text.strip_prefix('[').unwrap_or(text).trim_start().starts_with('{')
}

fn one_or_several<T: DeserializeOwned>(text: &str) -> serde_json::Result<Vec<T>> {
    if text.trim_start().starts_with('[') {
        serde_json::from_str(text)
    } else {
        serde_json::from_str(text).map(|one| vec![one])
    }
}

fn foreign(name: &str, what: &str) -> Failure {
    Failure::usage(format!("{name} is {what}"), MAKE_ONE)
}

fn damaged(name: &str, error: serde_json::Error) -> Failure {
    let why = if error.is_eof() { "it is cut short".to_owned() } else { error.to_string() };
    let cause = format!("{name} is a damaged record: {why}");
    Failure::usage(cause, "use a whole, unedited copy, or measure again")
}

/// Records travel through editors and Windows shells, which add a byte-order mark or use UTF-16.
/// The decoder follows the mark.
fn decode(bytes: &[u8]) -> Cow<'_, str> {
    encoding_rs::UTF_8.decode(bytes).0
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
            (r#"{"format": 3, "cases": 7}"#, "newer format 3"),
            (r#"{"format": 1, "tool": {"#, "cut short"),
            (r#"{"format": 1}"#, "missing field"),
            ("[]", "not an iotoll record"),
            ("[global]\nrw=read", "not an iotoll record"),
            (r#"[{"format": 1}, {"name": "x"}]"#, "item 2 of x is JSON, but not"),
            (r#"[{"format": 1}, {"format": 3}]"#, "item 2 of x has the newer format 3"),
            (r#"[{"format": 1}, {"#, "cut short"),
        ] {
            let failure = Record::parse(text.as_bytes(), "x").unwrap_err();
            assert!(failure.cause.contains(cause), "{text}: {failure}");
        }
    }

    #[test]
    fn unknown_fields_and_other_encodings_are_read() {
        let record = Record { format: FORMAT, started: "é".to_owned(), ..Record::default() };
        let text = serde_json::to_string(&super::super::Analysed::blank(&record))
            .unwrap()
            .replacen('{', "\u{feff}{\"new\":[1],", 1);
        let [little, big] = [u16::to_le_bytes, u16::to_be_bytes]
            .map(|bytes_of| text.encode_utf16().flat_map(bytes_of).collect::<Vec<_>>());
        for bytes in [text.as_bytes(), &little, &big] {
            assert_eq!(Record::parse(bytes, "x").unwrap()[0].started, "é");
        }
    }
}
