//! Expressions such as `(4*1024)` and `2*$ncpus`.

/// The length bounds the depth of the recursion.
const MAX_LENGTH: usize = 200;

/// Gives the factor for the letters after a number.
pub type Suffix<'a> = &'a dyn Fn(&str) -> Result<f64, String>;

pub fn evaluate(text: &str, suffix: Suffix) -> Result<f64, String> {
    let value = if text.len() <= MAX_LENGTH { value_of(text, suffix) } else { None };
    value.filter(|value| value.is_finite()).ok_or("the arithmetic makes no sense".to_owned())
}

/// Splits the text at the operator that binds least, and works out each side.
fn value_of(text: &str, suffix: Suffix) -> Option<f64> {
    let text = text.trim();
    let Some(at) = ["+-", "*/%", "^"].iter().find_map(|signs| last_outermost(text, signs)) else {
        let (number, letters) = match text.strip_prefix('(') {
            Some(rest) => {
                let (inner, letters) = rest.rsplit_once(')')?;
                (value_of(inner, suffix)?, letters)
            }
            None => leading_number(text)?,
        };
        return Some(number * if letters.is_empty() { 1.0 } else { suffix(letters.trim()).ok()? });
    };
    let (left, right) = (value_of(&text[..at], suffix)?, value_of(&text[at + 1..], suffix)?);
    Some(match &text[at..=at] {
        "+" => left + right,
        "-" => left - right,
        "*" => left * right,
        // As in fio, whole numbers give a whole number.
        "/" if left.fract() == 0.0 && right.fract() == 0.0 => (left / right).trunc(),
        "/" => left / right,
        "%" => left % right,
        _ if last_outermost(&text[..at], "^").is_some() => return None,
        _ => left.powf(right),
    })
}

/// Finds the last of `signs` that is outside all parentheses.
fn last_outermost(text: &str, signs: &str) -> Option<usize> {
    let mut depth = 0;
    text.rfind(|c: char| {
        depth += i32::from(c == ')') - i32::from(c == '(');
        depth == 0 && signs.contains(c)
    })
}

/// Splits `1.5g+1` into 1.5 and `g+1`. `0x` starts a hexadecimal number.
pub fn leading_number(text: &str) -> Option<(f64, &str)> {
    if let Some(hex) = text.strip_prefix("0x").or(text.strip_prefix("0X")) {
        let (digits, rest) = split_while(hex, |c| c.is_ascii_hexdigit());
        return Some((u64::from_str_radix(digits, 16).ok()? as f64, rest));
    }
    let (digits, rest) = split_while(text, |c| c.is_ascii_digit() || c == '.');
    Some((digits.parse().ok()?, rest))
}

pub fn split_while(text: &str, belongs: fn(char) -> bool) -> (&str, &str) {
    text.split_at(text.find(|c| !belongs(c)).unwrap_or(text.len()))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn value(text: &str) -> Result<f64, String> {
        evaluate(text, &|letters| if letters == "k" { Ok(1024.0) } else { Err(String::new()) })
    }

    #[test]
    fn operators_bind_as_at_school() {
        for (text, expected) in [
            ("(2+3*4)", 14.0),
            ("(10-4-3)", 3.0),
            ("(2*2^3)", 16.0),
            ("( 7 / 2 )", 3.0),
            ("(7%4 - (3-2))", 2.0),
            ("(1.5k*2)", 3072.0),
            ("(1+1)k", 2048.0),
            ("0x10*2", 32.0),
        ] {
            assert_eq!(value(text), Ok(expected), "{text}");
        }
        for text in ["(1/0)", "(1", "(1))", "(2*)", "(9^9^9)", "(1;ls)", &"(".repeat(9999)] {
            assert!(value(text).is_err(), "{text}");
        }
    }
}
