//! One number from a page in Prometheus's text format, which is read in pieces and never held whole.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

/// How far into a page the gauge is looked for.
pub const MAX_PAGE_BYTES: usize = 4 << 20;
const MAX_LINE_BYTES: usize = 8 << 10;
/// A higher value makes a container no busier.
pub const MAX_LEVEL: u16 = 1000;

#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Gauge {
    pub port: u16,
    /// With its leading slash.
    pub path: String,
    pub name: String,
    /// Only the series that have these labels count.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub labels: BTreeMap<String, String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Unreadable {
    #[error("the answer has no metric of that name")]
    NoMetric,
    #[error("the metric's value is not a number")]
    NotANumber,
    #[error("the first 4 MiB of the answer do not have the whole metric")]
    TooLong,
}

/// The sum of the gauge's series, rounded up. 0 is idle.
pub type Level = Result<u16, Unreadable>;

pub struct Reader<'a> {
    gauge: &'a Gauge,
    line: Vec<u8>,
    bytes: usize,
    /// `None` until the metric has come up. One that is declared and has no series yet is 0.
    sum: Option<f64>,
}

impl<'a> Reader<'a> {
    pub fn new(gauge: &'a Gauge) -> Self {
        Self { gauge, line: Vec::new(), bytes: 0, sum: None }
    }

    /// Gives the result as soon as the rest of the page cannot change it.
    pub fn read(&mut self, piece: &[u8]) -> Option<Level> {
        for part in piece.split_inclusive(|byte| *byte == b'\n') {
            self.bytes += part.len();
            if self.bytes > MAX_PAGE_BYTES {
                return Some(Err(Unreadable::TooLong));
            }
            self.line.extend_from_slice(&part[..part.len().min(MAX_LINE_BYTES - self.line.len())]);
            if let Some(level) = part.ends_with(b"\n").then(|| self.end_line()).flatten() {
                return Some(level);
            }
        }
        None
    }

    /// At the end of the page.
    pub fn finish(&mut self) -> Level {
        self.end_line().unwrap_or_else(|| self.level())
    }

    #[expect(clippy::cast_possible_truncation, clippy::cast_sign_loss, reason = "it is within the range")]
    fn level(&self) -> Level {
        Ok(self.sum.ok_or(Unreadable::NoMetric)?.ceil().clamp(0.0, MAX_LEVEL.into()) as u16)
    }

    fn end_line(&mut self) -> Option<Level> {
        let line = String::from_utf8_lossy(&self.line);
        let result = match classify(line.trim(), self.gauge) {
            Line::Blank => None,
            // The format keeps the lines of one metric together.
            Line::Other => self.sum.map(|_| self.level()),
            Line::Damaged => Some(Err(Unreadable::NotANumber)),
            Line::Adds(value) => {
                *self.sum.get_or_insert(0.0) += value.max(0.0);
                None
            }
        };
        self.line.clear();
        result
    }
}

enum Line {
    Blank,
    /// About another metric.
    Other,
    Adds(f64),
    Damaged,
}

fn classify(line: &str, gauge: &Gauge) -> Line {
    if let Some(comment) = line.strip_prefix('#') {
        let mut words = comment.split_whitespace();
        let declares = matches!(words.next(), Some("TYPE" | "HELP")) && words.next() == Some(&gauge.name);
        return if declares { Line::Adds(0.0) } else { Line::Blank };
    }
    match line.strip_prefix(&gauge.name).filter(|rest| rest.starts_with([' ', '\t', '{'])) {
        Some(rest) => value(rest.trim_start(), gauge).map_or(Line::Damaged, Line::Adds),
        None if line.is_empty() => Line::Blank,
        None => Line::Other,
    }
}

/// Takes what follows the metric's name. A series that lacks the gauge's labels gives 0.
fn value(mut rest: &str, gauge: &Gauge) -> Option<f64> {
    let mut matching = 0;
    if let Some(mut labels) = rest.strip_prefix('{') {
        rest = loop {
            labels = labels.trim_start_matches([' ', ',']);
            if let Some(after) = labels.strip_prefix('}') {
                break after;
            }
            let (name, quoted) = labels.split_once('=')?;
            let text;
            (text, labels) = unquote(quoted.trim_start())?;
            matching += usize::from(gauge.labels.get(name.trim()) == Some(&text));
        };
    }
    let number: f64 = rest.split_whitespace().next()?.parse().ok()?;
    if matching < gauge.labels.len() { Some(0.0) } else { Some(number).filter(|number| !number.is_nan()) }
}

/// The text between the quotes, and what follows them.
fn unquote(quoted: &str) -> Option<(String, &str)> {
    let (mut characters, mut text) = (quoted.strip_prefix('"')?.chars(), String::new());
    loop {
        match characters.next()? {
            '"' => return Some((text, characters.as_str())),
            '\\' => text.push(characters.next().map(|escaped| if escaped == 'n' { '\n' } else { escaped })?),
            other => text.push(other),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn level(page: &[u8], labels: &[(&str, &str)], piece: usize) -> Level {
        let labels = labels.iter().map(|(name, value)| ((*name).to_owned(), (*value).to_owned())).collect();
        let gauge = Gauge { port: 1, path: "/".into(), name: "jobs".into(), labels };
        let mut reader = Reader::new(&gauge);
        page.chunks(piece).find_map(|piece| reader.read(piece)).unwrap_or_else(|| reader.finish())
    }

    #[test]
    fn a_page_gives_the_same_level_however_it_is_cut() {
        let states = "jobs{q=\"a}, \\\"b\",state=\"busy\",} 2 1700000000\njobs {state=\"idle\"} 5\njobs_total 9\n";
        for (page, labels, expected) in [
            ("jobs 0\n", &[][..], Ok(0)),
            ("jobs_total 9\r\njobs\t3", &[], Ok(3)),
            ("jobs 0.01\n# EOF\n", &[], Ok(1)),
            ("jobs{q=\"a\"} -4\n\njobs{q=\"b\"} 2e0\n", &[], Ok(2)),
            ("jobs +Inf\n", &[], Ok(MAX_LEVEL)),
            ("# HELP jobs Running jobs.\n# TYPE jobs gauge\nother 1\n", &[], Ok(0)),
            (states, &[], Ok(7)),
            (states, &[("state", "busy")], Ok(2)),
            (states, &[("state", "busy"), ("q", "a}, \"b")], Ok(2)),
            (states, &[("state", "gone")], Ok(0)),
            ("# TYPE jobs_total counter\njobs_total 1\n", &[], Err(Unreadable::NoMetric)),
            ("<html>jobs 1</html>", &[], Err(Unreadable::NoMetric)),
            ("", &[], Err(Unreadable::NoMetric)),
            ("jobs NaN\n", &[], Err(Unreadable::NotANumber)),
            ("jobs many\n", &[], Err(Unreadable::NotANumber)),
            ("jobs{q=\"a} 1\n", &[], Err(Unreadable::NotANumber)),
        ] {
            for piece in 1..=page.len().max(1) {
                assert_eq!(level(page.as_bytes(), labels, piece), expected, "{page:?} in pieces of {piece}");
            }
        }
    }

    #[test]
    fn a_long_page_is_read_only_as_far_as_needed_and_only_to_the_limit() {
        let filler = [vec![0xff; MAX_PAGE_BYTES], b"\n".to_vec()].concat();
        assert_eq!(level(&[b"jobs 2\nother 1\n", &filler[..]].concat(), &[], 4096), Ok(2));
        assert_eq!(level(&[&filler[..], b"jobs 2\n"].concat(), &[], 4096), Err(Unreadable::TooLong));
        assert_eq!(level(&[&filler[MAX_PAGE_BYTES / 2..], b"jobs 2\n"].concat(), &[], 4096), Ok(2));
    }
}
