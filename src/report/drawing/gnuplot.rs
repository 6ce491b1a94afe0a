//! Writes a chart as a plain gnuplot script that holds its data, for people to edit.

use itertools::Itertools;

use super::axis::{Axis, Spacing, top_of};
use super::chart::{Chart, Kind, Mark, Panel, Series};
use super::colour::Colour;
use super::text;

const MAX_NAME_PIXELS: i32 = 320;

pub fn render(chart: &Chart) -> String {
    let heading = [chart.title.clone()].into_iter().chain(text::note_lines(&chart.notes));
    let heading = heading.map(|line| quoted(&line)).collect_vec();
    let (mut blocks, mut plots) = (String::new(), String::new());
    let (shared, x_factor, panel_pixels) = match &chart.kind {
        Kind::Bars(rows) => (row_axis(rows), 1.0, 100 + 24 * rows.len()),
        Kind::Lines(x) => {
            let all = chart.panels.iter().flat_map(Panel::points);
            let (commands, factor) = axis('x', x, all.map(|point| point.x));
            (commands, factor, 360)
        }
    };
    for (panel, number) in chart.panels.iter().zip(1..) {
        let (commands, y_factor) = match chart.kind {
            Kind::Bars(_) => axis(
                'x',
                &panel.y,
                panel.points().map(|at| panel.stacked(panel.series.len(), at.x)),
            ),
            Kind::Lines(_) => axis('y', &panel.y, panel.points().map(|point| top_of(point.y))),
        };
        let mut clauses = Vec::new();
        for (index, series) in panel.series.iter().enumerate() {
            let name = format!("$panel{number}_{}", index + 1);
            blocks += &format!("\n{name} << END\n{}END\n", data(panel, index, x_factor, y_factor));
            clauses.extend(plot_clauses(&name, series));
        }
        plots += &format!("\n{commands}plot {}\n", clauses.join(", \\\n     "));
    }
    let panels = chart.panels.len().max(1);
    if plots.is_empty() {
        plots += "unset tics\nplot [0:1] [0:1] -1 notitle\n";
    }
    let height = 24 * heading.len() + panels * panel_pixels;
    let heading = heading.join(" . \"\\n\" . \\\n    ");
    // The data comes first, as gnuplot 6 refuses to define any inside a multiplot.
    format!(
        "# Made by iotoll. `gnuplot FILE` draws it into FILE.svg. The axes' labels give the units.
set encoding utf8
set terminal svg size 960,{height} font 'sans-serif,11' noenhanced background 'white'
set output (ARG0 eq '' ? 'iotoll' : ARG0) . '.svg'
{blocks}
set key outside right top Left reverse
set grid
set style fill solid noborder
{shared}set multiplot layout {panels},1 title {heading}
{plots}
unset multiplot
"
    )
}

fn row_axis(rows: &[String]) -> String {
    let ticks = ticks('y', (0..).map(f64::from).zip(rows));
    format!("set yrange [{}:-0.5]\n{ticks}", rows.len() as f64 - 0.5)
}

/// Returns the commands that set up an axis, and the size of the unit that its data must be in.
fn axis(name: char, axis: &Axis, values: impl Iterator<Item = f64>) -> (String, f64) {
    let range = axis.fit(values);
    let unit = axis.quantity.scale_for(range.to / 1.05);
    let (label, factor, named) = match &axis.spacing {
        Spacing::Named(named) => {
            (axis.title.clone(), 1.0, ticks(name, named.iter().map(|(at, text)| (*at, text))))
        }
        _ if unit.unit.starts_with(' ') => {
            (format!("{} ({})", axis.title, unit.unit.trim()), unit.factor, String::new())
        }
        _ => (axis.title.clone(), 1.0, String::new()),
    };
    let [from, to] = [range.from, range.to].map(|end| rounded(end / factor));
    let log = if range.is_log { format!("set logscale {name}\n") } else { String::new() };
    let commands = format!(
        "set {name}label {}\nunset logscale {name}\nset {name}range [{from}:{to}]\n{log}{named}",
        quoted(&label)
    );
    (commands, factor)
}

fn ticks<'a>(name: char, ticks: impl Iterator<Item = (f64, &'a String)>) -> String {
    // gnuplot reads the label of a tick as a format.
    let label = |text| quoted(&text::truncated(text, MAX_NAME_PIXELS).replace('%', "%%"));
    let ticks = ticks.map(|(at, text)| format!("{} {}", label(text), rounded(at))).join(", ");
    if ticks.is_empty() { ticks } else { format!("set {name}tics ({ticks})\n") }
}

fn data(panel: &Panel, index: usize, x_factor: f64, y_factor: f64) -> String {
    let series = &panel.series[index];
    let is_bars = series.mark == Mark::Bars;
    let rows = series.points.iter().map(|point| {
        let (low, high) = point.y.interval().unwrap_or((point.y.mean, point.y.mean));
        let start = is_bars.then(|| panel.stacked(index, point.x));
        let values = [point.y.mean, low, high].into_iter().chain(start).map(|y| y / y_factor);
        [point.x / x_factor].into_iter().chain(values).map(rounded).join(" ") + "\n"
    });
    let columns = if is_bars { "row value low high start" } else { "x y low high" };
    format!("# {columns}\n{}", rows.collect::<String>())
}

/// Keeps six significant digits. The decimal point stops gnuplot from reading an integer.
fn rounded(value: f64) -> String {
    format!("{:?}", format!("{value:.5e}").parse().unwrap_or(value))
}

fn plot_clauses(data: &str, series: &Series) -> Vec<String> {
    let has_intervals = series.points.iter().any(|point| point.y.interval().is_some());
    let shape = format!("pointtype {}", [7, 5, 9, 13, 11][series.style % 5]);
    let with = match series.mark {
        Mark::Bars => "2:1:5:($5+$2):($1-0.3):($1+0.3) with boxxyerror".to_owned(),
        Mark::Line => "1:2 with lines linewidth 2".to_owned(),
        Mark::FaintDots => "1:2 with points pointtype 7 pointsize 0.3".to_owned(),
        Mark::Dots => format!("1:2 with points {shape}"),
        // On a log axis, gnuplot would drop an interval that reaches zero.
        Mark::LineAndDots if has_intervals => {
            format!("1:2:($3 > 0 ? $3 : 1e-9):4 with yerrorlines {shape}")
        }
        Mark::LineAndDots => format!("1:2 with linespoints {shape}"),
    };
    let colour = Colour::of_style(series.style).hex();
    let title = quoted(&text::truncated(&series.name, MAX_NAME_PIXELS));
    let intervals = (has_intervals && series.mark == Mark::Bars).then(|| {
        format!("{data} using 2:1:3:4 with xerrorbars pointsize 0 linecolor 'black' notitle")
    });
    [format!("{data} using {with} linecolor '{colour}' title {title}")]
        .into_iter()
        .chain(intervals)
        .collect()
}

/// Between single quotes, backticks, macros and backslashes mean nothing. gnuplot copies `&#` and
/// `]]>` into its SVG unescaped, so a space of no width parts them.
fn quoted(text: &str) -> String {
    let text = text::inert(text).replace("&#", "&\u{200b}#").replace("]]>", "]]\u{200b}>");
    // Doubling a quote, as gnuplot's manual says to, fails at the start of a string.
    format!("'{}'", text.replace('\'', r#"'."'".'"#))
}
