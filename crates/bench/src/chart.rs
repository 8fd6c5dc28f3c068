//! Draws ratios as bars on a logarithmic axis, in SVG.

use crate::report::{Row, summaries};

/// With more cases than this, each group gets one bar.
const MOST_CASES: usize = 48;
const WIDTH: f64 = 760.0;
const LEFT: f64 = 220.0;
const RIGHT: f64 = 70.0;
const TOP: f64 = 70.0;
const PITCH: f64 = 20.0;

struct Bar<'a> {
    label: &'a str,
    ratio: f64,
    /// The worst and best ratio among those that the bar stands for.
    range: (f64, f64),
}

fn escape(text: &str) -> String {
    text.replace('&', "&amp;").replace('<', "&lt;")
}

pub fn draw(drivers: &[String], rows: &[Row]) -> String {
    let (bars, note): (Vec<Bar>, _) = if rows.len() > MOST_CASES {
        let bars = summaries(rows).into_iter().map(|group| Bar {
            label: group.group,
            ratio: group.geomean,
            range: (group.worst, group.best),
        });
        (bars.collect(), "Bars are geometric means; lines run from the worst case to the best.")
    } else {
        let bars = rows.iter().filter_map(|row| {
            row.ratio().map(|ratio| Bar { label: &row.case, ratio, range: (ratio, ratio) })
        });
        (bars.collect(), "Longer to the right is faster.")
    };
    let low = bars.iter().map(|bar| bar.range.0).fold(0.5, f64::min).log2().floor();
    let high = bars.iter().map(|bar| bar.range.1).fold(2.0, f64::max).log2().ceil();
    let x = |ratio: f64| LEFT + (ratio.log2() - low) / (high - low) * (WIDTH - LEFT - RIGHT);
    let bottom = TOP + PITCH * bars.len() as f64;

    let title =
        escape(&format!("Speed of {} over the best of: {}", drivers[0], drivers[1..].join(", ")));
    let height = bottom + 14.0;
    let mut lines = vec![
        format!(
            r#"<svg xmlns="http://www.w3.org/2000/svg" width="{WIDTH}" height="{height}" font-family="sans-serif" font-size="12">"#
        ),
        r#"<rect width="100%" height="100%" fill="white"/>"#.into(),
        format!(r#"<text x="12" y="22" font-size="15" font-weight="bold">{title}</text>"#),
        format!(r#"<text x="12" y="40" fill="dimgray">{note}</text>"#),
    ];
    for tick in (low as i32..=high as i32).map(|power| 2f64.powi(power)) {
        let (at, colour) = (x(tick), if tick == 1.0 { "black" } else { "gainsboro" });
        lines.push(format!(r#"<path d="M{at:.1} {TOP}V{bottom}" stroke="{colour}"/>"#));
        lines.push(format!(
            r#"<text x="{at:.1}" y="{}" text-anchor="middle">{tick}×</text>"#,
            TOP - 6.0
        ));
    }
    for (index, Bar { label, ratio, range }) in bars.into_iter().enumerate() {
        let y = TOP + PITCH * (index as f64 + 0.5);
        let colour = if ratio >= 1.0 { "steelblue" } else { "chocolate" };
        let [one, end, worst, best] = [1.0, ratio, range.0, range.1].map(x);
        lines.extend([
            format!(r#"<text x="{}" y="{y}" dy="4" text-anchor="end">{label}</text>"#, LEFT - 8.0),
            format!(r#"<path d="M{one:.1} {y}H{end:.1}" stroke="{colour}" stroke-width="13"/>"#),
            format!(r#"<path d="M{worst:.1} {y}H{best:.1}" stroke="black"/>"#),
            format!(
                r#"<text x="{}" y="{y}" dy="4" text-anchor="end">{ratio:.2}×</text>"#,
                WIDTH - 12.0
            ),
        ]);
    }
    lines.join("\n") + "\n</svg>\n"
}
