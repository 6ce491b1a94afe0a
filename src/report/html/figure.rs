//! A chart in the page: drawn once for each width of screen, with the values that a hover shows.

use maud::{Markup, PreEscaped, html};
use serde_json::json;

use crate::report::chart::layout::{Layout, Medium, Rect};
use crate::report::chart::{Chart, Colour, svg};
use crate::report::printable;

pub fn render(chart: &Chart) -> Markup {
    html! {
        figure {
            figcaption {
                h2 { (chart.title) }
                @for note in &chart.notes { p .quiet { (printable(note)) } }
            }
            @for (medium, class) in [(Medium::Desktop, "desktop"), (Medium::Phone, "phone")] {
                @let layout = Layout::of(chart, medium);
                div .chart .(class) role="img" aria-label=(chart.title) data-spots=(spots(&layout)) {
                    (PreEscaped(svg::render(&layout)))
                }
            }
        }
    }
}

/// As JSON: `[left, top, right, bottom, lines]` for each datum that has a tip.
fn spots(layout: &Layout) -> String {
    let mut spots = Vec::new();
    for frame in &layout.frames {
        for layer in &frame.panel.layers {
            for datum in layer.data.iter().filter(|datum| !datum.tip.is_empty()) {
                let Rect { left, top, right, bottom } = frame.extent(layer.mark, datum);
                let lines: Vec<_> = datum.tip.iter().map(|line| printable(line)).collect();
                spots.push(json!([left, top, right, bottom, lines.join("\n")]));
            }
        }
    }
    json!(spots).to_string()
}

/// The page's colours, and the rules that repaint each chart for a dark one.
pub fn colours() -> String {
    let variables = |shade: fn(Colour) -> u32| {
        let named = [
            ("paper", Colour::PAPER),
            ("ink", Colour::INK),
            ("quiet", Colour::QUIET),
            ("grid", Colour::GRID),
            ("accent", Colour::SERIES[0]),
            ("warning", Colour::SERIES[1]),
        ];
        let values = named.map(|(name, colour)| format!("--{name}: #{:06x};", shade(colour)));
        format!(":root {{ {} }}\n", values.join(" "))
    };
    let repaint = Colour::all().flat_map(|Colour { light, dark }| {
        ["fill", "stroke"]
            .map(|paint| format!("[{paint}=\"#{light:06X}\"] {{ {paint}: #{dark:06x}; }}\n"))
    });
    format!(
        "{}@media screen and (prefers-color-scheme: dark) {{\n{}{}}}\n",
        variables(|colour| colour.light),
        variables(|colour| colour.dark),
        repaint.collect::<String>()
    )
}
