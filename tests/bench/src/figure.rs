//! A measured figure, and its line in the table.

use std::time::Duration;

const SHARE_OF_LIMIT: f64 = 0.8;

#[derive(Clone, Copy, PartialEq)]
pub enum Unit {
    PerSecond,
    Mebibytes,
    Seconds,
    Percent,
}

#[derive(Clone, Copy)]
pub enum Goal {
    None,
    /// At least this many times better than RabbitMQ.
    Ratio(f64),
    /// That, or else most of this rate, which is what the machine allows, and no less than RabbitMQ.
    RatioOrLimit(f64, f64),
    AtMost(f64),
    AtLeast(f64),
}

pub struct Figure {
    label: &'static str,
    unit: Unit,
    pub value: f64,
    first_run: Option<f64>,
    goal: Goal,
}

impl Figure {
    pub fn new(label: &'static str, unit: Unit, value: f64, goal: Goal) -> Self {
        Self { label, unit, value, first_run: None, goal }
    }

    pub fn size(label: &'static str, bytes: u64, goal: Goal) -> Self {
        Self::new(label, Unit::Mebibytes, bytes as f64 / f64::from(1 << 20), goal)
    }

    pub fn time(label: &'static str, time: Duration, goal: Goal) -> Self {
        Self::new(label, Unit::Seconds, time.as_secs_f64(), goal)
    }

    pub fn median(label: &'static str, unit: Unit, mut runs: Vec<f64>, goal: Goal) -> Self {
        let first_run = runs.first().copied();
        runs.sort_by(f64::total_cmp);
        Self { label, unit, value: runs[runs.len() / 2], first_run, goal }
    }

    fn cell(&self) -> String {
        let first_run = self.first_run.map(|value| format!(" ({})", self.unit.show(value)));
        self.unit.show(self.value) + &first_run.unwrap_or_default()
    }

    /// How many times better this is.
    fn ratio(&self, other: &Self) -> f64 {
        if self.unit == Unit::PerSecond { self.value / other.value } else { other.value / self.value }
    }
}

impl Unit {
    fn show(self, value: f64) -> String {
        match self {
            Self::PerSecond if value >= 1e4 => format!("{:.1}k/s", value / 1e3),
            Self::PerSecond => format!("{value:.0}/s"),
            Self::Mebibytes => format!("{value:.1} MiB"),
            Self::Percent => format!("{value:.1}%"),
            Self::Seconds => format!("{:.1?}", Duration::from_secs_f64(value)),
        }
    }
}

/// A broker that failed the row, or was left out of it, has no figures.
pub fn table_rows(name: &str, leveret: &[Figure], rabbitmq: &[Figure]) -> String {
    let figures = if leveret.is_empty() { rabbitmq } else { leveret };
    let line = |(index, figure): (usize, &Figure)| {
        let (ours, theirs) = (leveret.get(index), rabbitmq.get(index));
        let ratio = ours
            .zip(theirs)
            .filter(|_| figure.unit != Unit::Percent)
            .map(|(ours, theirs)| ours.ratio(theirs));
        let (target, is_met) = match figure.goal {
            Goal::None => (None, None),
            Goal::Ratio(least) => (Some(format!("{least}x")), ratio.map(|ratio| ratio >= least)),
            Goal::RatioOrLimit(least, limit) => {
                let share = figure.value / limit;
                let is_met = |ratio| ratio >= least || ratio >= 1.0 && share >= SHARE_OF_LIMIT;
                let shown = format!(
                    "{least}x, or {:.0}% of the limit: has {:.0}%",
                    100.0 * SHARE_OF_LIMIT,
                    100.0 * share
                );
                (Some(shown), ratio.map(is_met))
            }
            Goal::AtLeast(least) => (Some(figure.unit.show(least)), ours.map(|ours| ours.value >= least)),
            Goal::AtMost(most) => (Some(figure.unit.show(most)), ours.map(|ours| ours.value <= most)),
        };
        let cells = [
            Some(if figure.label.is_empty() { name.to_owned() } else { format!("{name}: {}", figure.label) }),
            ours.map(Figure::cell),
            theirs.map(Figure::cell),
            ratio.map(|ratio| format!("{ratio:.2}x")),
            target,
            is_met.map(|is_met| if is_met { "met" } else { "**missed**" }.to_owned()),
        ];
        format!("| {} |\n", cells.map(Option::unwrap_or_default).join(" | "))
    };
    figures.iter().enumerate().map(line).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_rate_is_the_median_with_the_first_run_beside_it() {
        let rate = |runs: [f64; 3]| [Figure::median("", Unit::PerSecond, runs.into(), Goal::Ratio(12.0))];
        assert_eq!(
            table_rows("durable", &rate([1e4, 9e4, 3e4]), &rate([3e3, 2e3, 4e3])),
            "| durable | 30.0k/s (10.0k/s) | 3000/s (3000/s) | 10.00x | 12x | **missed** |\n"
        );
    }

    #[test]
    fn less_time_is_better() {
        let start = |millis| [Figure::time("start", Duration::from_millis(millis), Goal::Ratio(20.0))];
        assert_eq!(
            table_rows("idle", &start(10), &start(3000)),
            "| idle: start | 10.0ms | 3.0s | 300.00x | 20x | met |\n"
        );
    }

    #[test]
    fn a_ratio_is_not_judged_without_both_brokers() {
        let start = [Figure::time("start", Duration::from_secs(1), Goal::Ratio(20.0))];
        assert_eq!(table_rows("idle", &start, &[]), "| idle: start | 1.0s |  |  | 20x |  |\n");
    }
}
