//! A chart in the page, and the colours that it shares with the page.

use maud::{Markup, PreEscaped, html};

use crate::report::document::printable;
use crate::report::drawing::{Chart, Colour, svg};

/// A chart is drawn once for each kind of screen, and the style sheet shows the one that fits.
const SCREEN_PIXELS: [(&str, i32); 2] = [("desktop", 960), ("phone", 360)];

pub fn render(chart: &Chart) -> Markup {
    html! {
        figure {
            figcaption {
                h2 { (chart.title) }
                @for note in &chart.notes { p .quiet { (printable(note)) } }
            }
            @for (class, width) in SCREEN_PIXELS {
                div .chart .(class) role="img" aria-label=(chart.title) {
                    (PreEscaped(svg::in_page(chart, width)))
                }
            }
        }
    }
}

/// Returns the page's colours, and the rules that repaint each chart on a dark page.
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
    let all = [Colour::PAPER, Colour::INK, Colour::QUIET, Colour::GRID].into_iter();
    let repaint = all.chain(Colour::SERIES).flat_map(|Colour { light, dark }| {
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
