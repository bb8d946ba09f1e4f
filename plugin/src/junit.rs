//! Results as JUnit XML, which most CI systems show as tests.

use std::io::{self, Write};

use maud::{Markup, PreEscaped, html};

use crate::terminal::escape_controls;

#[derive(Default)]
pub struct Case {
    pub class: String,
    pub name: String,
    /// The file and the line.
    pub place: Option<(String, usize)>,
    pub seconds: i64,
    pub outcome: Outcome,
}

/// Each has lines of text, of which the first is the summary.
#[derive(Default)]
pub enum Outcome {
    #[default]
    Passed,
    Skipped(Vec<String>),
    Failed(Vec<String>),
    /// There is no verdict.
    Error(Vec<String>),
}

pub fn write(suite: &str, cases: &[Case], out: &mut impl Write) -> io::Result<()> {
    let count = |is: fn(&Outcome) -> bool| cases.iter().filter(|case| is(&case.outcome)).count();
    let (failures, errors) =
        (count(|it| matches!(it, Outcome::Failed(_))), count(|it| matches!(it, Outcome::Error(_))));
    let skipped = count(|it| matches!(it, Outcome::Skipped(_)));
    let seconds: i64 = cases.iter().map(|case| case.seconds).sum();
    let document = html! {
        (PreEscaped("<?xml version=\"1.0\" encoding=\"UTF-8\"?>\n"))
        testsuites {
            testsuite name=(suite) tests=(cases.len()) failures=(failures) errors=(errors) skipped=(skipped) time=(seconds) {
                @for it in cases { "\n" (case(it)) }
                "\n"
            }
        }
    };
    writeln!(out, "{}", document.into_string())
}

fn case(Case { class, name, place, seconds, outcome }: &Case) -> Markup {
    let summary = |lines: &[String]| lines.first().map(|line| escape_controls(line).into_owned());
    let text = |lines: &[String]| lines.iter().map(|line| escape_controls(line)).collect::<Vec<_>>().join("\n");
    let (file, line) = place.as_ref().map(|(file, line)| (escape_controls(file), line)).unzip();
    html! {
        testcase classname=(escape_controls(class)) name=(escape_controls(name)) time=(seconds) file=[file] line=[line] {
            @match outcome {
                Outcome::Passed => {}
                Outcome::Skipped(lines) => skipped message=[summary(lines)] {},
                Outcome::Failed(lines) => failure message=[summary(lines)] { (text(lines)) },
                Outcome::Error(lines) => error message=[summary(lines)] { (text(lines)) },
            }
        }
    }
}
