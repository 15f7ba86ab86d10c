//! The jobs as bars, beside the healing curve.

use super::{COLUMNS, Curve, HEALED, JobRow, WATCHED};

const COLOURS: [&str; 5] = ["#9aa4af", "#9aa4af", "#8cb9f0", "#0969da", "#0969da"];
const FAINT: &str = "#59636e";

pub(super) fn draw(rows: &[JobRow], curve: &Curve) -> String {
    format!(
        "<svg xmlns='http://www.w3.org/2000/svg' width='760' height='320' viewBox='0 0 760 320' \
         font-family='sans-serif' font-size='13' fill='#1f2328'>\n\
         <title>Bandwidth for jobs under OpenSM and rsm, and healing after a takeover</title>\n\
         <rect width='100%' height='100%' fill='#fff'/>\n{}{}</svg>\n",
        bars([&rows[0], &rows[rows.len() - 1]]),
        plot(curve)
    )
}

fn bars(rows: [&JobRow; 2]) -> String {
    let mut svg =
        "<text x='16' y='26' font-weight='bold'>Share of a link for a flow of ring jobs</text>\n"
            .to_owned();
    for (top, (spec, shares)) in [52, 188].into_iter().zip(rows) {
        svg += &format!("<text x='16' y='{top}' fill='{FAINT}'>{spec}</text>\n");
        for (place, share) in shares.iter().enumerate() {
            let (y, width) = (top + 8 + 20 * place, 190.0 * share);
            svg += &format!(
                "<text x='16' y='{baseline}'>{}</text>\
                 <rect x='146' y='{y}' width='{width:.1}' height='16' fill='{}'/>\
                 <text x='{:.1}' y='{baseline}'>{share:.2}</text>\n",
                COLUMNS[place],
                COLOURS[place],
                152.0 + width,
                baseline = y + 13,
            );
        }
    }
    svg
}

fn plot(curve: &Curve) -> String {
    let x = |seconds: f64| 440.0 + 300.0 * (seconds / WATCHED.as_secs_f64()).min(1.0);
    let y = |share: f64| 276.0 - 340.0 * share;
    let mut svg = format!(
        "<text x='410' y='26' font-weight='bold'>Healing: share of a link for a random flow</text>\n\
         <text x='410' y='52' fill='{FAINT}'>{HEALED}</text>\n\
         <text x='590' y='311' text-anchor='middle' fill='{FAINT}'>seconds since rsm took over</text>\n"
    );
    for share in [0.0, 0.2, 0.4, 0.6] {
        let at = y(share);
        svg += &format!(
            "<path d='M440 {at}H740' stroke='#e1e4e8'/>\
             <text x='434' y='{}' text-anchor='end' fill='{FAINT}'>{share:.1}</text>\n",
            at + 4.0
        );
    }
    for seconds in (0..=WATCHED.as_secs()).step_by(5) {
        let at = x(seconds as f64);
        svg += &format!(
            "<text x='{at}' y='293' text-anchor='middle' fill='{FAINT}'>{seconds}</text>\n"
        );
    }
    let step = |&(seconds, share): &(f64, f64)| format!("H{:.1}V{:.1}", x(seconds), y(share));
    let (first, cold) = (curve.points[0].1, curve.cold);
    svg + &format!(
        "<path d='M440 {:.1}H740' stroke='{FAINT}' stroke-dasharray='4 4'/>\
         <text x='444' y='{:.1}'>cold start {cold:.2}</text>\
         <text x='444' y='{:.1}'>OpenSM's default {first:.2}</text>\n\
         <path d='M440 {:.1}{}H740' fill='none' stroke='#0969da' stroke-width='2.5'/>\n",
        y(cold),
        y(cold) + 16.0,
        y(first) + 22.0,
        y(first),
        String::from_iter(curve.points.iter().map(step))
    )
}
