//! `--html`.

use serde_json::{Value, json};

use crate::browser::Browser;
use crate::samples::{self, HOSTILE, render};
use crate::support::files::Dir;
use crate::support::run::iotoll;

const DESKTOP: u32 = 1200;
const PHONE: u32 = 375;

/// Each pair of words in a chart that overlap, and each that the chart's edge cuts.
const COLLISIONS: &str = "[...document.querySelectorAll('svg')].flatMap((svg) => {
    const edge = svg.getBoundingClientRect();
    const words = [...svg.querySelectorAll('text')].filter((text) => text.textContent.trim())
        .map((text) => [text.textContent, text.getBoundingClientRect()]);
    const meet = (a, b) => a.left < b.right && b.left < a.right && a.top + 1 < b.bottom && b.top + 1 < a.bottom;
    return words.flatMap(([word, box], index) => [
        ...words.slice(0, index).filter(([, other]) => meet(box, other)).map(([other]) => word + other),
        ...(box.left < edge.left - 1 || box.right > edge.right + 1 ? [word] : []),
    ]);
})";

#[track_caller]
fn assert_in_order(page: &str, parts: &[&str]) {
    parts.iter().fold(page, |rest, part| match rest.split_once(part) {
        Some((_, after)) => after,
        None => panic!("{part:?} is missing, or out of the order {parts:?}"),
    });
}

#[test]
fn verdicts_come_first_and_the_command_last() {
    let page = render("--html", &[&samples::pair()]);
    let charts = ["Speed and CPU by case", "Where the CPU went", "Latency distribution"];
    let ending = ["Machine and command", "x86_64", "iotoll run /mnt/data --bs 4k"];
    assert_in_order(&page, &[&["times faster"][..], &charts, &ending].concat());
    assert!(page.find("times faster") < page.find("<svg"));
    assert!(page.contains("Linux 6.12.0, 4 CPUs") && !page.contains("--destroy"));
}

#[test]
fn a_record_with_no_figures_says_why() {
    let page = render("--html", &[&samples::barren()]);
    assert!(page.contains("no luck") && page.contains("incomplete") && !page.contains("<svg"));
}

#[test]
fn every_command_saves_every_format() {
    let dir = Dir::temporary();
    let options = "--html out.html --svg out.svg --gnuplot out.gp --csv out.csv";
    samples::after_each_command(&dir, options, |command| {
        let [page, svg, script, csv] = ["html", "svg", "gp", "csv"]
            .map(|format| std::fs::read_to_string(dir.join(&format!("out.{format}"))).unwrap());
        let title = format!("iotoll {command}");
        // On a loaded machine, so short a search may try one candidate, which gets no chart.
        // Nor does a lone command whose toll is left out.
        let chart = if ["tune", "watch"].contains(&command) { "" } else { "<svg" };
        assert_in_order(&page, &[&title, chart, "Machine and command"]);
        assert!(samples::texts_of(&svg).iter().any(|text| text.starts_with(&title)));
        assert!(script.contains(&title) && csv.lines().count() > 1, "{command}");
    });
    iotoll("inspect --html -").arg(dir.path()).exits(0).prints("<h1>").prints("uring");
}

#[test]
#[ignore = "needs chromium"]
fn pages_load_quietly_and_fit_any_screen() {
    let mut browser = Browser::start();
    let overlay = render("--html", &[&samples::pair(), &samples::forty(), &samples::map(40)]);
    let pages = samples::made_up().map(|record| render("--html", &[&record]));
    for (number, page) in pages.iter().chain([&overlay]).enumerate() {
        browser.open(page);
        for width in [DESKTOP, PHONE] {
            browser.resize(width);
            assert_eq!(browser.evaluate(COLLISIONS), json!([]), "page {number} at {width}");
            let fits = "document.documentElement.scrollWidth <= innerWidth";
            assert_eq!(browser.evaluate(fits), true, "page {number} at {width}");
        }
        assert_eq!(browser.disturbances(), [] as [Value; 0], "page {number}");
    }

    browser.open(&render("--html", &[&samples::hostile()]));
    assert_eq!(browser.evaluate("document.querySelectorAll('img, script').length"), 0);
    let text = browser.evaluate("document.querySelector('#figures').innerText");
    assert!(HOSTILE[3..7].iter().all(|label| text.as_str().unwrap().contains(label)), "{text}");

    // The same watch must notice a page that does misbehave.
    browser.open("<img src=missing.png><script>throw 1</script>");
    let noticed = json!(browser.disturbances()).to_string();
    assert!(noticed.contains("requestWillBeSent") && noticed.contains("exceptionThrown"));
}

#[test]
#[ignore = "needs chromium"]
fn a_bar_has_its_value_as_a_tooltip_and_a_dark_page_is_repainted() {
    let mut browser = Browser::start();
    browser.open(&render("--html", &[&samples::pair()]));
    let tooltip = browser.evaluate("document.querySelector('svg title:has(+ rect)').textContent");
    assert!(tooltip.as_str().unwrap().starts_with("direct\nrate: 41.0 MB/s ("), "{tooltip}");

    for (scheme, is_paper_lighter) in [("light", true), ("dark", false)] {
        let features = json!([{"name": "prefers-color-scheme", "value": scheme}]);
        browser.call("Emulation.setEmulatedMedia", json!({"features": features}));
        let contrast = browser.evaluate(
            "{ const red = (name) => getComputedStyle(document.querySelector(name)).fill.match(/\\d+/)[0];
               red('svg rect') - red('svg text') }",
        );
        let contrast = contrast.as_f64().unwrap();
        assert!(
            contrast.abs() > 100.0 && (contrast > 0.0) == is_paper_lighter,
            "{scheme}: {contrast}"
        );
    }
    assert_eq!(browser.disturbances(), [] as [Value; 0]);
}

#[test]
fn a_diff_has_its_own_verdicts_above_the_charts_of_both_sides() {
    let dir = Dir::temporary();
    let mut slower = samples::pair();
    slower["cases"][0] = samples::case("direct", json!({"mode": "direct"}), 4096, 1000);
    std::fs::write(dir.join("a"), samples::pair().to_string()).unwrap();
    std::fs::write(dir.join("b"), slower.to_string()).unwrap();
    let page = iotoll("diff a b --html -").in_directory(dir.path()).exits(0).stdout;
    assert_in_order(&page, &["<h1>iotoll diff", "worse", "<svg", "41.0 MB/s", "4.10 MB/s"]);
}
