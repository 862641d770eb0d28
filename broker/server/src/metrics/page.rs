//! Prometheus's text format. A registry would allocate a labelled series for each queue at each scrape.

use std::fmt::{Display, Write};

use prometheus::core::Metric;

#[derive(Clone, Copy, PartialEq)]
pub enum Kind {
    Counter,
    Gauge,
    Histogram,
}

#[derive(Default)]
pub struct Page(String);

impl Page {
    pub fn header(&mut self, name: &str, kind: Kind, help: &str) {
        let kind = match kind {
            Kind::Counter => "counter",
            Kind::Gauge => "gauge",
            Kind::Histogram => "histogram",
        };
        let _ = write!(self.0, "# HELP {name} {help}\n# TYPE {name} {kind}\n");
    }

    /// `labels` is empty, or comes from [`labels`].
    pub fn sample(&mut self, name: &str, labels: &str, value: impl Display) {
        self.0.push_str(name);
        self.0.push_str(labels);
        let _ = writeln!(self.0, " {value}");
    }

    /// A metric with one series. Its name tells a counter from a gauge.
    pub fn single(&mut self, name: &str, labels: &str, help: &str, value: u64) {
        self.header(name, kind_of(name), help);
        self.sample(name, labels, value);
    }

    /// Each bucket is its upper bound and the count up to there.
    pub fn histogram(&mut self, name: &str, help: &str, buckets: &[(f64, u64)], count: u64, sum: f64) {
        self.header(name, Kind::Histogram, help);
        let bounds = buckets.iter().map(|(bound, count)| (bound.to_string(), *count));
        for (bound, count) in bounds.chain([("+Inf".to_owned(), count)]) {
            self.sample(&format!("{name}_bucket"), &labels(&[("le", &bound)]), count);
        }
        self.sample(&format!("{name}_sum"), "", sum);
        self.sample(&format!("{name}_count"), "", count);
    }

    pub fn observed(&mut self, name: &str, help: &str, histogram: &prometheus::Histogram) {
        let metric = histogram.metric();
        let histogram = metric.get_histogram();
        let buckets =
            histogram.get_bucket().iter().map(|bucket| (bucket.upper_bound(), bucket.cumulative_count()));
        self.histogram(
            name,
            help,
            &Vec::from_iter(buckets),
            histogram.get_sample_count(),
            histogram.get_sample_sum(),
        );
    }
}

impl From<Page> for String {
    fn from(page: Page) -> Self {
        page.0
    }
}

pub fn kind_of(name: &str) -> Kind {
    if name.ends_with("_total") { Kind::Counter } else { Kind::Gauge }
}

pub fn labels(pairs: &[(&str, &str)]) -> String {
    let mut text =
        String::with_capacity(pairs.iter().map(|(name, value)| name.len() + value.len() + 5).sum());
    for (name, value) in pairs {
        text.push(if text.is_empty() { '{' } else { ',' });
        text.extend([name, "=\""]);
        for character in value.chars() {
            match character {
                '\\' | '"' => text.extend(['\\', character]),
                '\n' => text.push_str("\\n"),
                other => text.push(other),
            }
        }
        text.push('"');
    }
    text + "}"
}
