//! Draws a chart as a gnuplot script that holds its own data.

use super::axis::Scale;
use super::layout::{Align, Label, Layout, Pixel, Plot};
use super::style::Shape;
use super::text::Font;
use super::{Colour, Dataset, Mark, Style};

const OPENING: &str = r#"# Made by iotoll. `gnuplot FILE` draws it into FILE.svg. For another format:
#   gnuplot -e "set terminal pdfcairo size 10,6; set output 'chart.pdf'; own_output = 1" FILE
# Rates are in bytes per second, times in nanoseconds, and sizes in bytes.
set encoding utf8"#;

pub fn render(layout: &Layout) -> String {
    let (width, height) = (layout.width, layout.height);
    let mut lines = vec![
        OPENING.to_owned(),
        "if (!exists('own_output')) {".to_owned(),
        format!(
            "    set terminal svg size {width},{height} font 'sans-serif,12' background 'white'"
        ),
        "    set output (exists('ARG0') && ARG0 ne '' ? ARG0 : 'iotoll').'.svg'\n}".to_owned(),
        "set termoption noenhanced".to_owned(),
    ];
    // gnuplot 6 refuses to define data inside a multiplot.
    for (number, plot) in layout.plots.iter().enumerate() {
        lines.extend(
            plot.panel
                .datasets
                .iter()
                .enumerate()
                .map(|(index, dataset)| data(&block_name(number, index), plot, dataset)),
        );
    }
    lines.push(
        "\nunset key\nunset border\nset tics scale 0 nomirror\nset errorbars 0.7\nset multiplot"
            .to_owned(),
    );
    for (number, plot) in layout.plots.iter().enumerate() {
        lines.extend(panel(layout, plot, number));
    }
    lines.push("\n# The words, on an empty plot of their own.".to_owned());
    lines.extend(layout.labels.iter().map(|label| set_label(layout, label)));
    lines.extend(layout.swatches.iter().map(|&(at, style)| {
        format!("set label '' at {} point {}", on_screen(layout, at), symbol(style))
    }));
    lines.push("unset grid\nunset tics\nunset logscale\nplot [0:1] [0:1] -1".to_owned());
    lines.push("unset multiplot\n".to_owned());
    lines.join("\n")
}

fn block_name(panel: usize, dataset: usize) -> String {
    format!("$panel{}_{}", panel + 1, dataset + 1)
}

/// gnuplot would drop a value beyond an axis, and any interval that reaches zero on a log axis.
fn data(name: &str, plot: &Plot, dataset: &Dataset) -> String {
    let rows = dataset.data.iter().map(|point| {
        let [x, y] = [(point.x, &plot.x), (point.y, &plot.y)].map(|(value, scale)| {
            let (low, high) = value.interval().unwrap_or((value.mean, value.mean));
            let low = if scale.is_log { low.max(scale.from / 2.0) } else { low };
            let mean = scale.clamp(value.mean);
            [mean, low.min(mean), high.max(mean).min(f64::MAX)]
        });
        let row = [x[0], y[0], x[1], x[2], y[1], y[2], point.start];
        row.map(|value| format!("{value:?}")).join(" ") + "\n"
    });
    format!(
        "\n{name} << END\n# x y x_low x_high y_low y_high start\n{}END",
        rows.collect::<String>()
    )
}

fn panel(layout: &Layout, plot: &Plot, number: usize) -> Vec<String> {
    let (left, top) = shares(layout, (plot.area.left, plot.area.top));
    let (right, bottom) = shares(layout, (plot.area.right, plot.area.bottom));
    let margins = [left, right, bottom, top].map(|share| format!("screen {share:.4}"));
    let y_font = if plot.has_rows { Font::PLAIN } else { Font::QUIET };
    let y_grid = if plot.has_horizontal_grid() { "ytics" } else { "noytics" };
    let datasets =
        plot.panel.datasets.iter().enumerate().filter(|(_, dataset)| !dataset.data.is_empty());
    let plots = datasets.flat_map(|(index, dataset)| {
        let name = block_name(number, index);
        styles(plot, dataset).into_iter().map(move |style| format!("{name} using {style}"))
    });
    vec![
        format!("\nset margins {}", margins.map(|margin| format!("at {margin}")).join(", ")),
        axis('x', &plot.x, Font::QUIET),
        axis('y', &plot.y, y_font),
        format!("set grid xtics {y_grid} back linetype 1 linecolor {}", rgb(Colour::GRID, 0)),
        format!("plot {}", plots.collect::<Vec<_>>().join(", \\\n     ")),
    ]
}

fn axis(name: char, scale: &Scale, font: Font) -> String {
    // The label of a tick is also a format.
    let tick =
        |(value, label): &(f64, String)| format!("{} {value:?}", quoted(&label.replace('%', "%%")));
    let ticks = match scale.ticks.iter().map(tick).collect::<Vec<_>>().join(", ") {
        ticks if ticks.is_empty() => format!("unset {name}tics"),
        ticks => format!("set {name}tics scale 0 ({ticks}) textcolor {}", rgb(font.colour, 0)),
    };
    let log = if scale.is_log { format!("set logscale {name}\n") } else { String::new() };
    format!(
        "unset logscale {name}\nset {name}range [{:?}:{:?}]\n{log}{ticks}",
        scale.from, scale.to
    )
}

fn styles(plot: &Plot, dataset: &Dataset) -> Vec<String> {
    let colour = |transparency| format!("linecolor {}", rgb(dataset.style.colour, transparency));
    let whiskers = |colour: &str| -> Vec<_> {
        let kinds = [
            (dataset.data.iter().any(|point| point.x.interval().is_some()), "3:4 with xerrorbars"),
            (dataset.data.iter().any(|point| point.y.interval().is_some()), "5:6 with yerrorbars"),
        ];
        let used = kinds.into_iter().filter(|(is_used, _)| *is_used);
        used.map(|(_, style)| format!("1:2:{style} pointsize 0 {colour}")).collect()
    };
    let faint = colour((255.0 * (1.0 - plot.interval_opacity())) as u32);
    let line = format!("1:2 with lines linewidth 2 {}", colour(0));
    let dots = format!("1:2 with points {}", symbol(dataset.style));
    match dataset.mark {
        Mark::Line => vec![line],
        Mark::Dots => [whiskers(&faint), vec![dots]].concat(),
        Mark::LineAndDots => [whiskers(&faint), vec![line, dots]].concat(),
        Mark::FaintDots => {
            vec![format!("1:2 with points pointtype 7 pointsize 0.4 {}", colour(0x80))]
        }
        Mark::Bars => {
            let half = plot.half_bar();
            let columns = format!("1:2:7:1:($2-{half:.3}):($2+{half:.3})");
            let bars = format!("{columns} with boxxyerror fillstyle solid noborder {}", colour(0));
            [vec![bars], whiskers(&format!("linecolor {}", rgb(Colour::INK, 0)))].concat()
        }
    }
}

fn set_label(layout: &Layout, Label { at, text, font, align }: &Label) -> String {
    let align = match align {
        Align::Left => "left",
        Align::Centre => "center",
        Align::Right => "right",
    };
    let (text, at, colour) = (quoted(text), on_screen(layout, *at), rgb(font.colour, 0));
    let weight = if font.is_bold { " Bold" } else { "" };
    format!(
        "set label {text} at {at} {align} font 'sans-serif{weight},{}' textcolor {colour}",
        font.size
    )
}

fn symbol(style: Style) -> String {
    let kind = match style.shape {
        Shape::Cross => 2,
        Shape::Square => 5,
        Shape::Circle => 7,
        Shape::Triangle => 9,
        Shape::TriangleDown => 11,
        Shape::Diamond => 13,
    };
    format!("pointtype {kind} linecolor {}", rgb(style.colour, 0))
}

fn rgb(colour: Colour, transparency: u32) -> String {
    match transparency {
        0 => format!("rgb '#{:06x}'", colour.light),
        _ => format!("rgb '#{transparency:02x}{:06x}'", colour.light),
    }
}

fn shares(layout: &Layout, (x, y): Pixel) -> (f64, f64) {
    (f64::from(x) / f64::from(layout.width), 1.0 - f64::from(y) / f64::from(layout.height))
}

fn on_screen(layout: &Layout, at: Pixel) -> String {
    let (x, y) = shares(layout, at);
    format!("screen {x:.4}, {y:.4}")
}

/// Between single quotes, backticks, macros and backslashes mean nothing, and the layout has
/// already spelled out line breaks. gnuplot copies `&#` and `]]>` into its SVG unescaped, so a space
/// of no width parts them.
fn quoted(text: &str) -> String {
    let text = text.replace("&#", "&\u{200b}#").replace("]]>", "]]\u{200b}>");
    // Doubling a quote, as the manual has it, fails at the start of a string.
    format!("'{}'", text.replace('\'', r#"'."'".'"#))
}
