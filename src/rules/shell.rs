//! Enough of the shell to see which programs a command line runs. It never has to be exact: what it cannot follow
//! makes a rule stay silent.

const SHELLS: [&str; 6] = ["sh", "bash", "ash", "dash", "zsh", "ksh"];
pub const LOOKUPS: [&str; 4] = ["nslookup", "getent", "host", "dig"];
pub const CLIENTS: [&str; 7] = ["nc", "ncat", "curl", "wget", "pg_isready", "redis-cli", "mysqladmin"];
pub const KILLERS: [&str; 3] = ["kill", "pkill", "killall"];
const KEYWORDS: [&str; 9] = ["if", "then", "elif", "else", "while", "until", "do", "!", "{"];

/// A container's or hook's command: a shell's script, or one program.
pub struct Script {
    pub commands: Vec<Command>,
    pub in_shell: bool,
    /// The shell stops at the first failure.
    pub stops_on_error: bool,
}

#[derive(Default)]
pub struct Command {
    /// Such as `until` or `do`, before the program.
    pub keywords: Vec<String>,
    pub words: Vec<String>,
    pub followed_by: Joint,
}

#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub enum Joint {
    #[default]
    Next,
    And,
    Or,
    Pipe,
    Background,
}

impl Script {
    pub fn new(argv: &[&str]) -> Self {
        let Some((options, text)) = shell_script(argv) else {
            let command = Command { words: argv.iter().map(|&word| word.to_owned()).collect(), ..Command::default() };
            return Self { commands: vec![command], in_shell: false, stops_on_error: true };
        };
        let commands = split(text);
        let stops_on_error = options.iter().any(|option| has_short_flag(option, 'e'))
            || commands.iter().any(|command| command.program() == "set" && command.has_flag('e', "errexit"));
        Self { commands, in_shell: true, stops_on_error }
    }

    pub fn runs(&self, programs: &[&str]) -> bool {
        self.commands.iter().any(|command| programs.contains(&command.program()))
    }

    pub fn has_keyword(&self, keywords: &[&str]) -> bool {
        self.commands.iter().flat_map(|command| &command.keywords).any(|keyword| keywords.contains(&keyword.as_str()))
    }

    /// The condition of a loop that waits for something and counts neither tries nor time.
    pub fn unbounded_poll(&self) -> Option<&Command> {
        let start = self.commands.iter().position(Command::starts_loop)?;
        let (condition, rest) = (&self.commands[start], &self.commands[start..]);
        let end = rest.iter().position(|command| command.program() == "done")?;
        let body = &rest[..=end];
        let counts = |word: &String| {
            ["-lt", "-le", "-gt", "-ge"].contains(&word.as_str())
                || ["$((", "SECONDS", "expr ", "+%s"].iter().any(|sign| word.contains(sign))
        };
        let bounded = body.iter().any(|command| {
            ["read", "expr", "let", "exit"].contains(&command.program()) || command.words.iter().any(counts)
        });
        let waits = body.iter().any(|command| command.program() == "sleep")
            || LOOKUPS.iter().chain(&CLIENTS).any(|program| *program == condition.program());
        let detached = self.commands.iter().any(|command| command.followed_by == Joint::Background);
        (waits && !bounded && !detached).then_some(condition)
    }

    /// It tells the app to stop before its first sleep, and so ends with the app, however long that sleep is.
    pub fn stops_app_first(&self) -> bool {
        self.commands.iter().take_while(|command| command.program() != "sleep").any(|command| {
            let only_notifies =
                command.arguments().any(|word| word.contains("USR") || word.contains("HUP") || word == "-0");
            (KILLERS.contains(&command.program()) && !only_notifies)
                || command.arguments().any(|word| ["quit", "stop", "graceful-stop"].contains(&word))
        })
    }

    /// It ends only when it is killed.
    pub fn is_endless(&self) -> bool {
        let leaves = self.runs(&["break", "exit", "kill", "return", "timeout"]) || self.has_keyword(&["if"]);
        let endless = |command: &Command| {
            let endless = match command.program() {
                "sleep" => command.arguments().any(|word| word == "infinity" || word == "inf"),
                "tail" => {
                    (command.has_flag('f', "--follow") || command.has_flag('F', "--follow"))
                        && !command.arguments().any(|word| word.starts_with("--pid"))
                }
                "true" | ":" => command.keywords.iter().any(|keyword| keyword == "while") && !self.stops_on_error,
                _ => false,
            };
            endless && command.followed_by == Joint::Next
        };
        let conditional =
            self.commands.iter().any(|command| matches!(command.followed_by, Joint::Or | Joint::Background));
        !leaves && !conditional && self.commands.iter().any(endless)
    }
}

impl Command {
    /// Without its directory.
    pub fn program(&self) -> &str {
        self.words.first().map_or("", |word| basename(word))
    }

    pub fn arguments(&self) -> impl Iterator<Item = &str> {
        self.words.iter().skip(1).map(String::as_str)
    }

    pub fn has_flag(&self, short: char, long: &str) -> bool {
        self.arguments().any(|word| word == long || has_short_flag(word, short))
    }

    pub fn starts_loop(&self) -> bool {
        self.keywords.iter().any(|keyword| keyword == "while" || keyword == "until")
    }

    /// For a message: one line of bounded length.
    pub fn excerpt(&self) -> String {
        const LENGTH: usize = 60;
        let words = self.keywords.iter().chain(&self.words).flat_map(|word| word.split_whitespace());
        let text = words.collect::<Vec<_>>().join(" ");
        match text.char_indices().nth(LENGTH) {
            Some((end, _)) => format!("{}...", &text[..end]),
            None => text,
        }
    }
}

pub fn is_shell(word: &str) -> bool {
    SHELLS.contains(&basename(word))
}

fn basename(path: &str) -> &str {
    path.rsplit('/').next().unwrap_or(path)
}

fn has_short_flag(word: &str, flag: char) -> bool {
    word.strip_prefix('-').is_some_and(|flags| !flags.starts_with('-') && flags.contains(flag))
}

/// The options and the script of `sh -c SCRIPT`.
fn shell_script<'a>(argv: &'a [&'a str]) -> Option<(&'a [&'a str], &'a str)> {
    let argv = match argv {
        [launcher, rest @ ..] if ["env", "busybox"].contains(&basename(launcher)) => rest,
        _ => argv,
    };
    let (_, rest) = argv.split_first().filter(|(program, _)| is_shell(program))?;
    let script = rest.iter().position(|word| !word.starts_with('-') && !["pipefail", "errexit"].contains(word))?;
    let options = &rest[..script];
    options.iter().any(|option| has_short_flag(option, 'c')).then_some((options, rest[script]))
}

fn split(text: &str) -> Vec<Command> {
    let mut splitter = Splitter::default();
    let mut chars = text.chars().peekable();
    while let Some(c) = chars.next() {
        match c {
            '\\' => splitter.word.extend(chars.next().filter(|&next| next != '\n')),
            '\'' | '`' => splitter.word.extend(chars.by_ref().take_while(|&next| next != c)),
            '"' => {
                while let Some(next) = chars.next().filter(|&next| next != '"') {
                    splitter.word.extend(if next == '\\' { chars.next() } else { Some(next) });
                }
            }
            '#' if splitter.word.is_empty() => while chars.next_if(|&next| next != '\n').is_some() {},
            '(' if splitter.word.ends_with('$') || chars.peek() == Some(&'(') => {
                // `((…))` is arithmetic as much as `$((…))` is.
                splitter.word.push_str(if splitter.word.ends_with('$') { "(" } else { "$(" });
                let mut depth = 1;
                while let Some(next) = chars.next_if(|_| depth > 0) {
                    depth += i32::from(next == '(') - i32::from(next == ')');
                    splitter.word.push(next);
                }
            }
            '&' if splitter.word.ends_with(['>', '<']) || chars.peek() == Some(&'>') => splitter.word.push(c),
            '&' if chars.next_if_eq(&'&').is_some() => splitter.end_command(Joint::And),
            '&' => splitter.end_command(Joint::Background),
            '|' if chars.next_if_eq(&'|').is_some() => splitter.end_command(Joint::Or),
            '|' => splitter.end_command(Joint::Pipe),
            ';' | '\n' | '(' | ')' => splitter.end_command(Joint::Next),
            _ if c.is_whitespace() => splitter.end_word(),
            _ => splitter.word.push(c),
        }
    }
    splitter.end_command(Joint::Next);
    splitter.commands
}

#[derive(Default)]
struct Splitter {
    commands: Vec<Command>,
    command: Command,
    word: String,
}

impl Splitter {
    fn end_word(&mut self) {
        let word = std::mem::take(&mut self.word);
        let leading = self.command.words.is_empty();
        if leading && KEYWORDS.contains(&word.as_str()) {
            self.command.keywords.push(word);
        } else if !(word.is_empty() || leading && word == "exec") {
            self.command.words.push(word);
        }
    }

    fn end_command(&mut self, joint: Joint) {
        self.end_word();
        if !self.command.words.is_empty() {
            self.commands.push(Command { followed_by: joint, ..std::mem::take(&mut self.command) });
        } else if let Some(last) = self.commands.last_mut().filter(|_| joint != Joint::Next) {
            // The operator follows a closing parenthesis.
            last.followed_by = joint;
        }
    }
}
