//! `${NAME}` from the environment, and fio's keywords `$pagesize`, `$mb_memory` and `$ncpus`.

use std::collections::HashMap;

/// No path is this long.
const MAX_VALUE_BYTES: usize = 1 << 16;

#[derive(Clone, Debug, Default)]
pub struct Variables {
    pub environment: HashMap<String, String>,
    pub page_bytes: u64,
    pub memory_bytes: u64,
    pub cpus: u32,
}

#[derive(Debug, Default)]
pub struct Expanded {
    pub text: String,
    pub had_keyword: bool,
    pub unset: Vec<String>,
}

impl Variables {
    pub fn of_machine() -> Self {
        let host = crate::meter::host::describe();
        let text = |text: std::ffi::OsString| text.into_string().ok();
        let environment =
            std::env::vars_os().filter_map(|(name, value)| text(name).zip(text(value)));
        Self {
            environment: environment.collect(),
            page_bytes: rustix::param::page_size() as u64,
            memory_bytes: host.memory_bytes.unwrap_or(0),
            cpus: host.cpus,
        }
    }

    /// What a variable holds is never searched for more variables.
    pub fn expand(&self, typed: &str) -> Result<Expanded, String> {
        let (mut expanded, mut rest) = (Expanded::default(), typed);
        let too_long = || format!("the value is longer than {MAX_VALUE_BYTES} bytes");
        while let Some((before, after)) = rest.split_once("${") {
            let (name, after) = after.split_once('}').ok_or("a `${` is never closed")?;
            expanded.text += before;
            match self.environment.get(name) {
                Some(value) => expanded.text += value,
                None => expanded.unset.push(super::section::quote(name)),
            }
            if expanded.text.len() > MAX_VALUE_BYTES {
                return Err(too_long());
            }
            rest = after;
        }
        expanded.text += rest;
        for (keyword, value) in [
            ("$pagesize", self.page_bytes),
            ("$mb_memory", self.memory_bytes >> 20),
            ("$ncpus", self.cpus.into()),
        ] {
            expanded.had_keyword |= expanded.text.contains(keyword);
            expanded.text = expanded.text.replace(keyword, &value.to_string());
        }
        if expanded.text.len() > MAX_VALUE_BYTES { Err(too_long()) } else { Ok(expanded) }
    }
}
