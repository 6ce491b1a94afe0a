//! The parameters of `compare`, whose values take the place of `{NAME}` in its commands.

use super::matrix::MAX_CASES;
use crate::failure::{Failure, Result};

#[derive(Clone, Debug)]
pub struct Parameter {
    pub name: String,
    values: Vec<String>,
}

/// Each parameter has its name, and its value in one case.
pub type Values<'a> = Vec<(&'a str, String)>;

impl Parameter {
    /// `\,` is a comma within a value.
    pub fn listed(name: &str, list: &str) -> Self {
        // No argument can hold a zero byte.
        let list = list.replace(r"\,", "\0");
        let values = list.split(',').map(|value| value.trim().replace('\0', ",")).collect();
        Self { name: name.trim().to_owned(), values }
    }

    /// Takes the least value, the greatest and the step. The values have as many decimals as were typed.
    pub fn scanned(name: &str, texts: [&str; 3]) -> Result<Self> {
        let texts = texts.map(str::trim);
        let [least, most, step] = texts.map(|text| {
            let is_plain = text.chars().all(|c| c.is_ascii_digit() || "+-.".contains(c));
            let unusable = || {
                Failure::usage(
                    format!("-P cannot count with {text}"),
                    "give a number such as 8 or 0.5",
                )
            };
            text.parse::<f64>().ok().filter(|_| is_plain).ok_or_else(unusable)
        });
        let (least, most, step) = (least?, most?, step?);
        if step <= 0.0 || most < least {
            let cure = "give the least value first, and a step above zero";
            return Err(Failure::usage(format!("-P {name} has no values"), cure));
        }
        let decimals = |text: &str| text.split_once('.').map_or(0, |(_, digits)| digits.len());
        let decimals = decimals(texts[0]).max(decimals(texts[2]));
        // A tenth is not exact in binary, and the greatest value must not be lost to that.
        let steps = ((most - least) / step + 1e-9) as usize;
        check_size(steps.saturating_add(1))?;
        let later = (1..=steps).map(|index| {
            let text = format!("{:.decimals$}", least + index as f64 * step);
            if text.parse() == Ok(0.0) { text.replace('-', "") } else { text }
        });
        let values = [texts[0].to_owned()].into_iter().chain(later).collect();
        Ok(Self { name: name.trim().to_owned(), values })
    }
}

/// Returns the values of each case of so many commands. The first parameter changes fastest.
pub fn combinations(parameters: &[Parameter], commands: usize) -> Result<Vec<Values<'_>>> {
    let mut all = vec![Values::new()];
    for Parameter { name, values } in parameters {
        if all[0].iter().any(|(known, _)| known == name) {
            return Err(Failure::usage(format!("-L {name} is given twice"), "join the two lists"));
        }
        check_size(all.len() * values.len() * commands)?;
        let extended = |value: &String| {
            Vec::from_iter(
                all.iter().map(|known| [&known[..], &[(&**name, value.clone())]].concat()),
            )
        };
        all = values.iter().flat_map(extended).collect();
    }
    check_size(all.len() * commands)?;
    Ok(all)
}

fn check_size(cases: usize) -> Result<()> {
    if cases <= MAX_CASES {
        return Ok(());
    }
    Err(Failure::usage(format!("that makes over {MAX_CASES} commands"), "shorten the lists"))
}

pub fn mentions(text: &str, name: &str) -> bool {
    text.contains(&format!("{{{name}}}"))
}

/// A value is never searched for names itself, and other braces are the shell's.
pub fn filled(template: &str, values: &Values) -> String {
    let mut pieces = template.split('{');
    let start = pieces.next().unwrap_or_default().to_owned();
    pieces.fold(start, |text, piece| {
        let after = |name: &str| piece.strip_prefix(name)?.strip_prefix('}');
        match values.iter().find_map(|(name, value)| Some((value, after(name)?))) {
            Some((value, rest)) => text + value + rest,
            None => text + "{" + piece,
        }
    })
}

/// Fills in a title, and adds the values that it does not mention.
pub fn with_values(title: &str, values: &Values) -> String {
    let unsaid = values.iter().filter(|(name, _)| !mentions(title, name));
    unsaid.fold(filled(title, values), |label, (name, value)| format!("{label} {name}={value}"))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_scan_reaches_its_end_and_keeps_the_decimals_that_were_typed() {
        let values = |texts| Parameter::scanned("x", texts).map(|scan| scan.values.join(" ")).ok();
        assert_eq!(values(["0.3", "0.7", "0.2"]).unwrap(), "0.3 0.5 0.7");
        assert_eq!(values(["-0.9", "0.1", "0.3"]).unwrap(), "-0.9 -0.6 -0.3 0.0");
        assert_eq!(values(["1", "8", " 3"]).unwrap(), "1 4 7");
        for texts in [["2", "1", "1"], ["1", "2", "0"], ["1", "inf", "1"], ["0", "9999999999", "1"]]
        {
            assert_eq!(values(texts), None, "{texts:?}");
        }
    }
}
