//! The list of tests that nextest may retry.

use std::fs;

use crate::SOURCE;

/// The suite, the module and the name in a line of the list, which must have this very form.
fn parse(line: &str) -> Option<(&str, &str, &str)> {
    let filter = line.trim().strip_prefix("{ retries = 1, filter = 'binary(")?;
    let (suite, test) = filter.strip_suffix(")' },")?.split_once(") & test(=")?;
    let (module, name) = test.rsplit_once("::")?;
    Some((suite, module, name))
}

#[test]
fn each_retry_is_for_one_test_that_exists_and_has_its_reason() {
    let config = fs::read_to_string(format!("{SOURCE}/.config/nextest.toml")).unwrap();
    let lines: Vec<_> = config.lines().map(str::trim).collect();
    let retries = lines.windows(2).filter(|pair| {
        let is_comment = pair[1].starts_with('#');
        pair[1].contains("retries") && !is_comment
    });
    assert!(retries.clone().count() <= 40, "make a test exact, instead of retrying one more");
    for pair in retries {
        let (reason, line) = (pair[0], pair[1]);
        let (suite, module, name) = parse(line).unwrap_or_else(|| panic!("not one test: {line}"));
        assert!(reason.starts_with("# "), "{name} needs its reason on the line above");
        let path = format!("{SOURCE}/tests/{suite}/{}.rs", module.replace("::", "/"));
        let source = fs::read_to_string(&path).unwrap_or_default().replace("(\n    ", "(");
        let declarations = [format!("\nfn {name}() {{"), format!("lab_test!({name},")];
        assert!(declarations.iter().any(|one| source.contains(one)), "no {name} in {path}");
    }
}
