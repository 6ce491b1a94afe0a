//! A chart in the page: drawn once for each width of screen, with the values that a hover shows.

use maud::{Markup, PreEscaped, html};
use serde_json::json;

use crate::report::document::printable;
use crate::report::drawing::{Chart, Colour, Layout, Medium, svg};

pub fn render(chart: &Chart) -> Markup {
    html! {
        figure {
            figcaption {
                h2 { (chart.title) }
                @for note in &chart.notes { p .quiet { (printable(note)) } }
            }
            @for (medium, class) in [(Medium::Desktop, "desktop"), (Medium::Phone, "phone")] {
                @let layout = Layout::of(chart, medium);
                div .chart .(class) role="img" aria-label=(chart.title) data-spots=(tooltips(&layout)) {
                    (PreEscaped(svg::render(&layout)))
                }
            }
        }
    }
}

/// As JSON: `[left, top, right, bottom, lines]` for each point that has a tooltip.
fn tooltips(layout: &Layout) -> String {
    let mut tooltips = Vec::new();
    for plot in &layout.plots {
        for dataset in &plot.panel.datasets {
            for point in dataset.data.iter().filter(|point| !point.tooltip.is_empty()) {
                let area = plot.bounds(dataset.mark, point);
                let lines: Vec<_> = point.tooltip.iter().map(|line| printable(line)).collect();
                tooltips.push(json!([
                    area.left,
                    area.top,
                    area.right,
                    area.bottom,
                    lines.join("\n")
                ]));
            }
        }
    }
    json!(tooltips).to_string()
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
        let series = Colour::SERIES.iter().enumerate();
        let series = series.map(|(index, colour)| {
            format!(".series-{index} {{ --series: #{:06x}; }}\n", shade(*colour))
        });
        format!(":root {{ {} }}\n{}", values.join(" "), series.collect::<String>())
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
