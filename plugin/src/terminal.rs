//! Writes output. Colour is used only in a terminal, and control characters in untrusted text are escaped.

use std::{
    borrow::Cow,
    fmt::Write as _,
    io::{self, BufWriter, IsTerminal, Write},
    sync::LazyLock,
};

use anstream::ColorChoice;
use anstyle::{AnsiColor, Style};
use serde::Serialize;
use textwrap::WordSplitter;

pub const PLAIN: Style = Style::new();
pub const BOLD: Style = Style::new().bold();
pub const DIM: Style = Style::new().dimmed();
pub const RED: Style = AnsiColor::Red.on_default();
pub const GREEN: Style = AnsiColor::Green.on_default();
pub const YELLOW: Style = AnsiColor::Yellow.on_default();
pub const CYAN: Style = AnsiColor::Cyan.on_default();

/// The parts of one line of output.
pub type Line = Vec<(Style, String)>;

/// Standard output. Once its reader has gone it discards the rest, so that a command still ends with its own status.
pub struct Output {
    writer: BufWriter<io::StdoutLock<'static>>,
    colour: bool,
    closed: bool,
}

impl Output {
    pub fn new() -> Self {
        let colour = anstream::AutoStream::choice(&io::stdout()) != ColorChoice::Never;
        Self { writer: BufWriter::with_capacity(64 << 10, io::stdout().lock()), colour, closed: false }
    }

    /// One line, from parts whose control characters are escaped here.
    pub fn line<T: AsRef<str>>(&mut self, parts: &[(Style, T)]) -> io::Result<()> {
        for (style, text) in parts {
            let style = if self.colour { *style } else { PLAIN };
            write!(self, "{style}{}{style:#}", escape_controls(text.as_ref()))?;
        }
        writeln!(self)
    }

    pub fn blank(&mut self) -> io::Result<()> {
        writeln!(self)
    }

    pub fn is_closed(&self) -> bool {
        self.closed
    }

    fn unless_closed<T>(&mut self, result: io::Result<T>, otherwise: T) -> io::Result<T> {
        self.closed = result.as_ref().is_err_and(|error| error.kind() == io::ErrorKind::BrokenPipe);
        if self.closed { Ok(otherwise) } else { result }
    }
}

impl Write for Output {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        if self.closed {
            return Ok(bytes.len());
        }
        let result = self.writer.write(bytes);
        self.unless_closed(result, bytes.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        if self.closed {
            return Ok(());
        }
        let result = self.writer.flush();
        self.unless_closed(result, ())
    }
}

pub fn warn(message: &str) {
    report(YELLOW, "warning", message);
}

/// Says on standard error what a command is about to change, and asks unless `is_confirmed`.
pub fn confirm(lines: &[String], risk: &str, is_confirmed: bool) -> anyhow::Result<()> {
    let mut stderr = io::stderr();
    lines.iter().try_for_each(|line| writeln!(stderr, "{}", escape_controls(line)))?;
    if is_confirmed {
        return Ok(());
    }
    anyhow::ensure!(io::stdin().is_terminal(), "there is no terminal to ask for confirmation; pass --yes to continue");
    write!(stderr, "{risk}Continue? [y/N] ")?;
    let mut answer = String::new();
    io::stdin().read_line(&mut answer)?;
    anyhow::ensure!(["y", "yes"].contains(&answer.trim().to_lowercase().as_str()), "cancelled. Nothing was changed");
    Ok(())
}

pub fn note(message: &str) {
    report(CYAN, "note", message);
}

/// Each line of the message is an error of its own.
pub fn error(message: &str) {
    message.lines().for_each(|line| report(RED, "error", line));
}

fn report(style: Style, label: &str, message: &str) {
    static COLOUR: LazyLock<ColorChoice> = LazyLock::new(|| anstream::AutoStream::choice(&io::stderr()));
    let style = if *COLOUR == ColorChoice::Never { PLAIN } else { style };
    // With standard error gone, the error cannot be reported.
    let line = format!("{style}{label}:{style:#} {}\n", escape_controls(message));
    let _ = anstream::AutoStream::new(io::stderr(), *COLOUR).write_all(line.as_bytes());
}

/// Prose in lines that fit beside `indent`. Piped output keeps whole lines, for grep, unless `COLUMNS` is set.
pub fn wrap(text: &str, indent: usize) -> Vec<String> {
    static WIDTH: LazyLock<usize> = LazyLock::new(|| {
        let columns = std::env::var("COLUMNS").ok().and_then(|columns| columns.parse().ok());
        columns.unwrap_or(if io::stdout().is_terminal() { 80 } else { usize::MAX })
    });
    let options = textwrap::Options::new(WIDTH.saturating_sub(indent))
        .break_words(false)
        .word_splitter(WordSplitter::NoHyphenation);
    // A newline in untrusted text must not start a line.
    textwrap::wrap(&escape_controls(text), options).into_iter().map(Cow::into_owned).collect()
}

/// Control characters, those that reorder the text around them, and those that XML cannot hold.
fn is_dangerous(c: char) -> bool {
    c.is_control() || matches!(c, '\u{2028}'..='\u{202e}' | '\u{2066}'..='\u{2069}' | '\u{fffe}' | '\u{ffff}')
}

/// The text on one line, with each character that a terminal would interpret written as its escape.
pub fn escape_controls(text: &str) -> Cow<'_, str> {
    replace_dangerous(
        text,
        |c, out| if c == '\t' { out.write_char(' ') } else { write!(out, "{}", c.escape_default()) },
    )
}

/// Indented JSON. serde_json escapes only the first 32 control characters.
pub fn json(value: &impl Serialize) -> serde_json::Result<String> {
    let text = serde_json::to_string_pretty(value)?;
    let escape =
        |c, out: &mut String| if c == '\n' { out.write_char(c) } else { write!(out, "\\u{:04x}", u32::from(c)) };
    Ok(replace_dangerous(&text, escape).into_owned())
}

fn replace_dangerous(text: &str, replace: impl Fn(char, &mut String) -> std::fmt::Result) -> Cow<'_, str> {
    if !text.contains(is_dangerous) {
        return text.into();
    }
    let mut out = String::with_capacity(text.len());
    for c in text.chars() {
        // Writing to a String cannot fail.
        let _ = if is_dangerous(c) { replace(c, &mut out) } else { out.write_char(c) };
    }
    out.into()
}

/// As kubectl shows an age: `45s`, `3m20s`, `5h2m`, `12d`.
pub fn duration(seconds: i64) -> String {
    let two = |large, large_unit, small, small_unit| match small {
        0 => format!("{large}{large_unit}"),
        _ => format!("{large}{large_unit}{small}{small_unit}"),
    };
    match seconds.max(0) {
        seconds @ ..120 => format!("{seconds}s"),
        seconds @ ..3600 => two(seconds / 60, 'm', seconds % 60, 's'),
        seconds @ ..172_800 => two(seconds / 3600, 'h', seconds / 60 % 60, 'm'),
        seconds => format!("{}d", seconds / 86_400),
    }
}

/// `1 error`, `2 errors`.
pub fn count(number: usize, noun: &str) -> String {
    format!("{number} {noun}{}", if number == 1 { "" } else { "s" })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn control_characters_are_escaped() {
        let text = "é\u{1b}]0;title\u{7}\r\n\u{9b}2J\u{202e}";
        assert_eq!(escape_controls(text), r"é\u{1b}]0;title\u{7}\r\n\u{9b}2J\u{202e}");
        let json = json(&text).unwrap();
        assert!(!json.contains(is_dangerous));
        assert_eq!(serde_json::from_str::<String>(&json).unwrap(), text);
    }

    #[test]
    fn durations_keep_two_units() {
        assert_eq!([-1, 119, 200, 3600, 18_120, 200_000].map(duration), ["0s", "119s", "3m20s", "1h", "5h2m", "2d"]);
    }
}
