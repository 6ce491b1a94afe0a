//! Names a command by its program alone, since its variables and arguments can hold passwords.

/// Returns the first word that sets no variable, without its folder. Where it would take a shell to
/// find that word, the name is `command`.
pub fn program_name(command: &str) -> String {
    program_of(command).unwrap_or_else(|| "command".to_owned())
}

fn program_of(command: &str) -> Option<String> {
    let mut rest = command;
    let word = loop {
        let start = rest.trim_start_matches(|c: char| c.is_whitespace() || "(;&|".contains(c));
        let word;
        (word, rest) = start.split_at(word_length(start)?);
        // This syntax can hide a closing quote or bracket, so the word may have ended too soon.
        if ["$'", "#", "<<", "case "].iter().any(|syntax| word.contains(syntax)) {
            return None;
        } else if !is_assignment(word) && !["{", "!"].contains(&word) {
            break word;
        }
    };
    let path =
        shlex::Shlex::new(word).next().filter(|path| !path.contains(['(', '`', '=', ':']))?;
    let name = path.split_whitespace().next()?.rsplit('/').find(|part| !part.is_empty())?;
    Some(name.to_owned())
}

fn is_assignment(word: &str) -> bool {
    let is_name = |name: &str| name.chars().all(|c| c.is_ascii_alphanumeric() || "_{}".contains(c));
    word.split_once('=').is_some_and(|(name, _)| is_name(name))
}

/// Up to the first blank or operator outside quotes and substitutions, if those are all closed.
fn word_length(text: &str) -> Option<usize> {
    let (mut closers, mut chars) = (Vec::new(), text.char_indices().peekable());
    while let Some((index, c)) = chars.next() {
        match (closers.last().copied(), c) {
            (Some(closer), _) if c == closer => drop(closers.pop()),
            (Some('\''), _) => {}
            (_, '\\') => drop(chars.next()),
            (_, '$') if chars.next_if(|(_, next)| *next == '(').is_some() => closers.push(')'),
            (_, '$') if chars.next_if(|(_, next)| *next == '{').is_some() => closers.push('}'),
            (_, '`') => closers.push(c),
            (Some('"'), _) => {}
            (_, '"' | '\'') => closers.push(c),
            (_, '(') => closers.push(')'),
            (None, _) if c.is_whitespace() || ";&|<>)".contains(c) => return Some(index),
            _ => {}
        }
    }
    closers.is_empty().then_some(text.len())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_name_is_the_program_or_says_nothing() {
        for (command, name) in [
            ("TOKEN=$(echo SECRET) cmd SECRET", "cmd"),
            ("TOKEN=`echo SECRET` cmd", "cmd"),
            (r#"A="$(echo "x SECRET")" B=${C:-x SECRET} cmd"#, "cmd"),
            (r"A=$(echo ')' \) $(echo x) SECRET) B=x\ SECRET cmd", "cmd"),
            ("A=(x SECRET); cmd", "cmd"),
            ("A=1;cmd SECRET", "cmd"),
            ("cmd>a=b SECRET", "cmd"),
            ("! { \"$HOME/bin/cmd\" SECRET; }", "cmd"),
            ("./a=b SECRET", "command"),
            ("$(echo SECRET) x", "command"),
            ("${TOOL:-/x/SECRET y}", "command"),
            ("<<<SECRET cmd", "command"),
            ("A=1 >SECRET cmd", "command"),
            (r"A=$'x\' SECRET' cmd", "command"),
            ("A=$(case x in x) SECRET;; esac) cmd", "command"),
            ("A='x SECRET", "command"),
            ("A=SECRET", "command"),
        ] {
            assert_eq!(program_name(command), name, "{command}");
        }
    }
}
