//! Expressions such as `(4*1024)` and `2*$ncpus`.

const MAX_NESTING: u32 = 32;

/// Gives the factor for the letters after a number.
pub type Suffix<'a> = &'a dyn Fn(&str) -> Result<f64, String>;

pub fn evaluate(text: &str, suffix: Suffix) -> Result<f64, String> {
    let mut parser = Parser { rest: text, suffix };
    let value = parser.expression(0, 0)?;
    match parser.rest.trim() {
        "" if value.is_finite() => Ok(value),
        "" => Err("the arithmetic divides by zero or overflows".to_owned()),
        rest => Err(format!("the arithmetic makes no sense from `{rest}` on")),
    }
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

struct Parser<'a> {
    rest: &'a str,
    suffix: Suffix<'a>,
}

impl Parser<'_> {
    /// Precedence climbing: stops at the first operator whose precedence is below `lowest`.
    fn expression(&mut self, lowest: u8, depth: u32) -> Result<f64, String> {
        let mut left = self.operand(depth)?;
        loop {
            self.rest = self.rest.trim_start();
            let (precedence, right_precedence, apply): (u8, u8, fn(f64, f64) -> f64) =
                match self.rest.chars().next() {
                    Some('+') => (0, 1, |a, b| a + b),
                    Some('-') => (0, 1, |a, b| a - b),
                    Some('*') => (1, 2, |a, b| a * b),
                    Some('/') => (1, 2, divide),
                    Some('%') => (1, 2, |a, b| a % b),
                    Some('^') => (2, 2, f64::powf),
                    _ => return Ok(left),
                };
            if precedence < lowest {
                return Ok(left);
            }
            self.rest = &self.rest[1..];
            left = apply(left, self.expression(right_precedence, depth + 1)?);
        }
    }

    fn operand(&mut self, depth: u32) -> Result<f64, String> {
        if depth > MAX_NESTING {
            return Err("the arithmetic is nested too deeply".to_owned());
        }
        let value = if self.eat('-') {
            return Ok(-self.operand(depth + 1)?);
        } else if self.eat('(') {
            let inner = self.expression(0, depth + 1)?;
            if !self.eat(')') {
                return Err("a parenthesis is not closed".to_owned());
            }
            inner
        } else {
            let number;
            (number, self.rest) =
                leading_number(self.rest).ok_or("the arithmetic lacks a number")?;
            number
        };
        let (letters, rest) = split_while(self.rest.trim_start(), char::is_alphabetic);
        self.rest = rest;
        Ok(if letters.is_empty() { value } else { value * (self.suffix)(letters)? })
    }

    fn eat(&mut self, symbol: char) -> bool {
        self.rest = self.rest.trim_start();
        self.rest.strip_prefix(symbol).inspect(|rest| self.rest = rest).is_some()
    }
}

/// As in fio, whole numbers give a whole number.
fn divide(a: f64, b: f64) -> f64 {
    if a.fract() == 0.0 && b.fract() == 0.0 { (a / b).trunc() } else { a / b }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn value(text: &str) -> Result<f64, String> {
        evaluate(text, &|_| Ok(1024.0))
    }

    #[test]
    fn operators_bind_as_at_school() {
        for (text, expected) in [
            ("(2+3*4)", 14.0),
            ("(10-4-3)", 3.0),
            ("(2^3^2)", 512.0),
            ("( 7 / 2 )", 3.0),
            ("(7%4 - -1)", 4.0),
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
