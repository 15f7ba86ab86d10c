//! The results as a Markdown table and as an SVG chart.

use crate::Pair;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Better {
    Less,
    More,
}

pub(crate) struct Row {
    trial: String,
    figure: &'static str,
    unit: &'static str,
    better: Better,
    values: Pair<f64>,
    floor: Option<f64>,
    charted: bool,
}

impl Row {
    pub(crate) fn new(
        trial: &str,
        figure: &'static str,
        unit: &'static str,
        better: Better,
        values: Pair<f64>,
    ) -> Self {
        Self {
            trial: trial.to_owned(),
            figure,
            unit,
            better,
            values,
            floor: None,
            charted: false,
        }
    }

    pub(crate) fn with_floor(mut self, floor: f64) -> Self {
        self.floor = Some(floor);
        self
    }

    pub(crate) fn charted(mut self) -> Self {
        self.charted = true;
        self
    }

    fn show(&self, value: f64) -> String {
        let text = format!("{} {}", rounded(value), self.unit);
        text.trim_end().to_owned()
    }

    /// How many times better rsm did.
    fn gain(&self) -> String {
        let [opensm, rsm] = self.values;
        let gain = match self.better {
            Better::Less => opensm / rsm,
            Better::More => rsm / opensm,
        };
        if gain.is_normal() {
            format!("{}×", rounded(gain))
        } else {
            String::new()
        }
    }
}

/// Three significant digits, or a whole number with its thousands marked.
pub(crate) fn rounded(value: f64) -> String {
    if value != 0.0 && value < 100.0 {
        let decimals = (2.0 - value.log10().floor()) as usize;
        return format!("{value:.decimals$}");
    }
    let mut digits = format!("{value:.0}");
    for at in (1..digits.len()).rev().skip(2).step_by(3) {
        digits.insert(at, ',');
    }
    digits
}

pub(crate) fn table(rows: &[Row]) -> String {
    let has_floors = rows.iter().any(|row| row.floor.is_some());
    let last_column = |cell: &str| match has_floors {
        true => format!(" {cell} |\n"),
        false => "\n".to_owned(),
    };
    let mut text = format!(
        "| Trial | Figure | OpenSM `-R ftree` | rsm | Gain |{}| --- | --- | ---: | ---: | ---: |{}",
        last_column("ibsim's floor"),
        last_column("---:")
    );
    let mut last_trial = "";
    for row in rows {
        let trial = if row.trial == last_trial {
            ""
        } else {
            &row.trial
        };
        last_trial = &row.trial;
        let [opensm, rsm] = row.values.map(|value| row.show(value));
        let floor = row.floor.map(|floor| row.show(floor)).unwrap_or_default();
        let (figure, gain) = (row.figure, row.gain());
        text += &format!("| {trial} | {figure} | {opensm} | {rsm} | {gain} |");
        text += &last_column(&floor);
    }
    text
}

/// A pair of bars for each charted row, each pair on a scale of its own.
pub(crate) fn chart(rows: &[Row]) -> String {
    const ROW_HEIGHT: usize = 74;
    const BAR_START: f64 = 84.0;
    const LONGEST_BAR: f64 = 520.0;
    let rows: Vec<&Row> = rows.iter().filter(|row| row.charted).collect();
    let height = 16 + ROW_HEIGHT * rows.len();
    let mut svg = format!(
        "<svg xmlns='http://www.w3.org/2000/svg' width='760' height='{height}' \
         viewBox='0 0 760 {height}' font-family='sans-serif' font-size='13' fill='#1f2328'>\n\
         <title>rsm beside OpenSM on ibsim</title>\n\
         <rect width='100%' height='100%' fill='#fff'/>\n"
    );
    for (index, row) in rows.iter().enumerate() {
        let top = 26 + ROW_HEIGHT * index;
        let hint = match row.better {
            Better::Less => "less",
            Better::More => "more",
        };
        svg += &format!(
            "<text x='16' y='{top}'><tspan font-weight='bold'>{}: {}</tspan>\
             <tspan dx='8' fill='#59636e'>{hint} is better</tspan></text>\n",
            row.trial, row.figure
        );
        let largest = row.values[0].max(row.values[1]);
        let bars = [
            ("OpenSM", "#9aa4af", String::new()),
            ("rsm", "#0969da", format!(" ({})", row.gain())),
        ];
        for (side, (name, colour, gain)) in bars.into_iter().enumerate() {
            let (y, value) = (top + 8 + 20 * side, row.values[side]);
            let width = (LONGEST_BAR * value / largest).max(1.0);
            svg += &format!(
                "<text x='16' y='{baseline}'>{name}</text>\
                 <rect x='{BAR_START}' y='{y}' width='{width:.1}' height='16' fill='{colour}'/>\
                 <text x='{:.1}' y='{baseline}'>{}{gain}</text>\n",
                BAR_START + width + 6.0,
                row.show(value),
                baseline = y + 13,
            );
        }
    }
    svg + "</svg>\n"
}
