//! Draws a chart as a gnuplot script that holds its own data.

use super::axis::Scale;
use super::chart::{Dataset, Mark};
use super::geometry::Pixel;
use super::layout::Layout;
use super::plot::Plot;
use super::style::{Colour, Shape, Style};
use super::text::{Align, Font, Label};

pub fn render(layout: &Layout) -> String {
    let Layout { width, height, .. } = layout;
    let (mut blocks, mut panels) = (String::new(), String::new());
    for (number, plot) in layout.plots.iter().enumerate() {
        for (index, dataset) in plot.panel.datasets.iter().enumerate() {
            blocks += &data_block(&block_name(number, index), plot, dataset);
        }
        panels += &panel(layout, plot, number);
    }
    let swatches = layout.swatches.iter().map(|&(at, style)| {
        format!("set label '' at {} point {}\n", on_screen(layout, at), symbol(style))
    });
    let labels = layout.labels.iter().map(|label| set_label(layout, label));
    let labels: String = labels.chain(swatches).collect();
    // The data comes first, as gnuplot 6 refuses to define any inside a multiplot.
    format!(
        r#"# Made by iotoll. `gnuplot FILE` draws it into FILE.svg. For another format:
#   gnuplot -e "set terminal pdfcairo size 10,6; set output 'chart.pdf'; own_output = 1" FILE
# Rates are in bytes per second, times in nanoseconds, and sizes in bytes.
set encoding utf8
if (!exists('own_output')) {{
    set terminal svg size {width},{height} font 'sans-serif,12' background 'white'
    set output (exists('ARG0') && ARG0 ne '' ? ARG0 : 'iotoll').'.svg'
}}
set termoption noenhanced
{blocks}
unset key
unset border
set tics scale 0 nomirror
set errorbars 0.7
set multiplot
{panels}
# The words, on an empty plot of their own.
{labels}unset grid
unset tics
unset logscale
plot [0:1] [0:1] -1
unset multiplot
"#
    )
}

fn block_name(panel: usize, dataset: usize) -> String {
    format!("$panel{}_{}", panel + 1, dataset + 1)
}

/// gnuplot would drop a value beyond an axis, and any interval that reaches zero on a log axis.
fn data_block(name: &str, plot: &Plot, dataset: &Dataset) -> String {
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
    let rows: String = rows.collect();
    format!("\n{name} << END\n# x y x_low x_high y_low y_high start\n{rows}END\n")
}

fn panel(layout: &Layout, plot: &Plot, number: usize) -> String {
    let (left, top) = shares(layout, (plot.area.left, plot.area.top));
    let (right, bottom) = shares(layout, (plot.area.right, plot.area.bottom));
    let margins = [left, right, bottom, top].map(|share| format!("at screen {share:.4}"));
    let y_grid = if plot.has_horizontal_grid() { "ytics" } else { "noytics" };
    let datasets = plot.panel.datasets.iter().enumerate();
    let clauses = datasets.filter(|(_, set)| !set.data.is_empty()).flat_map(|(index, dataset)| {
        let name = block_name(number, index);
        plot_clauses(plot, dataset).into_iter().map(move |clause| format!("{name} using {clause}"))
    });
    format!(
        "\nset margins {}\n{}\n{}\nset grid xtics {y_grid} back linetype 1 linecolor {}\nplot {}\n",
        margins.join(", "),
        axis('x', &plot.x, Font::QUIET),
        axis('y', &plot.y, plot.y_tick_font()),
        rgb(Colour::GRID, 0),
        clauses.collect::<Vec<_>>().join(", \\\n     ")
    )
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

fn plot_clauses(plot: &Plot, dataset: &Dataset) -> Vec<String> {
    let colour = |transparency| format!("linecolor {}", rgb(dataset.style.colour, transparency));
    let whiskers = |colour: &str| {
        let mut clauses = Vec::new();
        if dataset.data.iter().any(|point| point.x.interval().is_some()) {
            clauses.push(format!("1:2:3:4 with xerrorbars pointsize 0 {colour}"));
        }
        if dataset.data.iter().any(|point| point.y.interval().is_some()) {
            clauses.push(format!("1:2:5:6 with yerrorbars pointsize 0 {colour}"));
        }
        clauses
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
    let text = quoted(text);
    let at = on_screen(layout, *at);
    let colour = rgb(font.colour, 0);
    let weight = if font.is_bold { " Bold" } else { "" };
    format!(
        "set label {text} at {at} {align} font 'sans-serif{weight},{}' textcolor {colour}\n",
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
