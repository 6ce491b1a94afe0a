//! Draws a chart as a gnuplot script that holds its own data.

use super::axis::Scale;
use super::layout::{Align, Caption, Frame, Layout, Pixel};
use super::look::Shape;
use super::text::Font;
use super::{Colour, Layer, Look, Mark};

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
    for (number, frame) in layout.frames.iter().enumerate() {
        lines.extend(
            frame
                .panel
                .layers
                .iter()
                .enumerate()
                .map(|(index, layer)| data(&block_name(number, index), frame, layer)),
        );
    }
    lines.push(
        "\nunset key\nunset border\nset tics scale 0 nomirror\nset errorbars 0.7\nset multiplot"
            .to_owned(),
    );
    for (number, frame) in layout.frames.iter().enumerate() {
        lines.extend(panel(layout, frame, number));
    }
    lines.push("\n# The words, on an empty plot of their own.".to_owned());
    lines.extend(layout.captions.iter().map(|caption| label(layout, caption)));
    lines.extend(layout.swatches.iter().map(|&(at, look)| {
        format!("set label '' at {} point {}", on_screen(layout, at), symbol(look))
    }));
    lines.push("unset grid\nunset tics\nunset logscale\nplot [0:1] [0:1] -1".to_owned());
    lines.push("unset multiplot\n".to_owned());
    lines.join("\n")
}

fn block_name(panel: usize, layer: usize) -> String {
    format!("$panel{}_{}", panel + 1, layer + 1)
}

/// gnuplot would drop a value beyond an axis, and any interval that reaches zero on a log axis.
fn data(name: &str, frame: &Frame, layer: &Layer) -> String {
    let rows = layer.data.iter().map(|datum| {
        let [x, y] = [(datum.x, &frame.x), (datum.y, &frame.y)].map(|(value, scale)| {
            let (low, high) = value.interval().unwrap_or((value.mean, value.mean));
            let low = if scale.is_log { low.max(scale.from / 2.0) } else { low };
            let mean = scale.bounded(value.mean);
            [mean, low.min(mean), high.max(mean).min(f64::MAX)]
        });
        let row = [x[0], y[0], x[1], x[2], y[1], y[2], datum.start];
        row.map(|value| format!("{value:?}")).join(" ") + "\n"
    });
    format!(
        "\n{name} << END\n# x y x_low x_high y_low y_high start\n{}END",
        rows.collect::<String>()
    )
}

fn panel(layout: &Layout, frame: &Frame, number: usize) -> Vec<String> {
    let (left, top) = shares(layout, (frame.plot.left, frame.plot.top));
    let (right, bottom) = shares(layout, (frame.plot.right, frame.plot.bottom));
    let margins = [left, right, bottom, top].map(|share| format!("screen {share:.4}"));
    let y_font = if frame.has_rows { Font::PLAIN } else { Font::QUIET };
    let y_grid = if frame.has_level_grid() { "ytics" } else { "noytics" };
    let layers = frame.panel.layers.iter().enumerate().filter(|(_, layer)| !layer.data.is_empty());
    let plots = layers.flat_map(|(index, layer)| {
        let name = block_name(number, index);
        styles(frame, layer).into_iter().map(move |style| format!("{name} using {style}"))
    });
    vec![
        format!("\nset margins {}", margins.map(|margin| format!("at {margin}")).join(", ")),
        axis('x', &frame.x, Font::QUIET),
        axis('y', &frame.y, y_font),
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

fn styles(frame: &Frame, layer: &Layer) -> Vec<String> {
    let colour = |transparency| format!("linecolor {}", rgb(layer.look.colour, transparency));
    let whiskers = |colour: &str| -> Vec<_> {
        let kinds = [
            (layer.data.iter().any(|datum| datum.x.interval().is_some()), "3:4 with xerrorbars"),
            (layer.data.iter().any(|datum| datum.y.interval().is_some()), "5:6 with yerrorbars"),
        ];
        let used = kinds.into_iter().filter(|(is_used, _)| *is_used);
        used.map(|(_, style)| format!("1:2:{style} pointsize 0 {colour}")).collect()
    };
    let faint = colour((255.0 * (1.0 - frame.interval_opacity())) as u32);
    let line = format!("1:2 with lines linewidth 2 {}", colour(0));
    let dots = format!("1:2 with points {}", symbol(layer.look));
    match layer.mark {
        Mark::Line => vec![line],
        Mark::Dots => [whiskers(&faint), vec![dots]].concat(),
        Mark::Trace => [whiskers(&faint), vec![line, dots]].concat(),
        Mark::Specks => vec![format!("1:2 with points pointtype 7 pointsize 0.4 {}", colour(0x80))],
        Mark::Bars => {
            let half = frame.half_bar();
            let columns = format!("1:2:7:1:($2-{half:.3}):($2+{half:.3})");
            let bars = format!("{columns} with boxxyerror fillstyle solid noborder {}", colour(0));
            [vec![bars], whiskers(&format!("linecolor {}", rgb(Colour::INK, 0)))].concat()
        }
    }
}

fn label(layout: &Layout, Caption { at, text, font, align }: &Caption) -> String {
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

fn symbol(look: Look) -> String {
    let kind = match look.shape {
        Shape::Cross => 2,
        Shape::Square => 5,
        Shape::Circle => 7,
        Shape::Triangle => 9,
        Shape::Wedge => 11,
        Shape::Diamond => 13,
    };
    format!("pointtype {kind} linecolor {}", rgb(look.colour, 0))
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
