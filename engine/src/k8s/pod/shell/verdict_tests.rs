//! The verdicts on commands, and how they compare with what real shells do.

use std::process::Command;

use proptest::{
    collection::vec,
    prelude::*,
    sample::{Index, select},
    strategy::ValueTree,
    test_runner::TestRunner,
};

use super::{Fault, WhyShellStays, keeps_sigterm, syntax};

const VALID: &[&str] = &[
    "sleep 5 && nginx -s quit",
    "sync & sleep 10 & wait",
    "while pgrep app >/dev/null 2>&1; do sleep 1; done",
    "until curl -sf \"http://localhost:${PORT:-80}/x\"; do sleep 1; done 2>/dev/null",
    "if [ -e /x ]; then a; elif ! b; then c; else d; fi",
    "for i in 1 2 $(seq 3); do echo \"$i (of 5)\"; done",
    "case $A in a|b) c;; (d) ;; *) e; esac",
    "stop() { kill -TERM \"$(cat /run/pid)\"; }; stop",
    "( a; b ) | tee -a /log || { echo 'it is \"bad\"' >&2; }",
    "cat <<-'END' >/x\n\tit's (\n\tEND\necho `date` $((1 + (2 * 3)))",
    "# it's a comment\nset -e\na \\\n  --b # (\n\nc &&\n  d\n",
    "if [[ $A =~ ^(a|b)$ && -n $B ]]; then a &>/dev/null; fi",
    "A=(1 2); for ((i = 0; i < 2; i++)); do diff <(a) <(b); done",
    "echo $'a\\'b' done fi } é; read a <<< \"$B\"",
];

#[test]
fn a_command_that_cannot_run_is_told_why() {
    for (command, reason) in [
        (&["sleep 10"][..], "\"sleep 10\" is one item"),
        (&["/bin/sleep 10"], "is one item"),
        (&["/app/stop.sh now"], "is one item"),
        (&["/app/server --stop"], "is one item"),
        (&["sh -c", "sleep 10"], "\"sh -c\" is one item"),
        (&["/bin/sh", "-c sleep 10"], "\"-c sleep 10\" is one item"),
        (&["env", "sleep 10"], "is one item"),
        (&["nginx", "-s quit"], "is one item"),
        (&["sh", "-c", "sleep", "10"], "ignores the rest from \"10\""),
        (&["bash", "-ec", "nginx", "-s", "quit"], "ignores the rest"),
        (&["sh", "-c", "sleep 5", "nginx -s quit"], "ignores the rest"),
        (&["sh", "-c", "sleep 5", "&&", "stop"], "ignores the rest"),
        (&["sleep", "5", "&&", "nginx", "-s", "quit"], "\"&&\" needs a shell"),
        (&["echo", "bye", ">", "/tmp/x"], "\">\" needs a shell"),
        (&["cd", "/app"], "\"cd\" needs a shell"),
        (&["A=1", "stop"], "needs a shell"),
        (&["sleep", "5;", "stop"], "valid time"),
        (&["sleep"], "valid time"),
        (&["-c", "sleep 5"], "not the name of a program"),
        (&["sh", "-c", "'sleep 10'"], "quotes around it"),
        (&["sh", "-c", "\"sleep 5 && stop\"\n"], "quotes around it"),
        (&["sh", "sleep 10"], "script file named \"sleep 10\""),
        (&["bash", "-e", "sleep", "10"], "script file named \"sleep\""),
        (&["sh", "-c"], "no script"),
        (&["sh", "-c", "sync &; sleep 10 &; wait"], "unexpected `;`"),
        (&["sh", "-c", "echo it's over; sleep 5"], "`'` is missing"),
        (&["sh", "-c", "echo \"$(date)"], "`\"` is missing"),
        (&["sh", "-c", "kill $(cat /pid"], "`)` is missing"),
        (&["sh", "-c", "while a; do sleep 1 done"], "`done` is missing"),
        (&["sh", "-c", "if [ -e /x ] then a; fi"], "unexpected `fi`"),
        (&["sh", "-c", "if a; then fi"], "unexpected `fi`"),
        (&["sh", "-c", "{ a; b }"], "`}` is missing"),
        (&["sh", "-c", "echo stop (now)"], "unexpected `(`"),
        (&["sh", "-c", "sleep 5 &&"], "incomplete"),
        (&["sh", "-c", "sleep 5\n&& stop"], "unexpected `&&`"),
    ] {
        let said = Fault::of(command).map(|fault| fault.to_string()).unwrap_or_default();
        assert!(said.contains(reason), "{command:?}: {said}");
    }
}

#[test]
fn an_unusual_command_that_can_run_has_no_fault() {
    let commands: &[&[&str]] = &[
        &[],
        &["/opt/my app/stop"],
        &["sh", "/opt/my app/stop.sh", "-c"],
        &["sh", "stop.sh", "now"],
        &["sh", "-c", "sleep \"$1\"", "sh", "10"],
        &["sh", "-c", "sleep $0", "10"],
        &["sh", "-c", "sleep 10", "prestop"],
        &["sh", "-c", "--", "sleep 10"],
        &["sh", "-c", "\"$STOP\""],
        &["sh", "-c", "'/opt/my app/stop'"],
        &["sh", "-c", "\"a\" \"b c\""],
        &["bash", "-o", "pipefail", "-c", "a | b"],
        &["sh", "-c", "exit 0\n)"],
        &["dash", "-c", "cat <<a`"],
        &["zsh", "-c", "if a; then fi"],
        &["env", "A=b c", "stop"],
        &["env", "-i", "stop"],
        &["find", "/tmp", "-exec", "rm", "{}", ";", "-print"],
        &["cut", "-d", "|", "-f1", "/x"],
        &["sudo", "ssh", "host", "a", "&&", "b"],
        &["psql", "-c", "SELECT 1; SELECT 2"],
        &["sleep", "$(SECONDS)"],
    ];
    let scripts: Vec<_> = VALID.iter().map(|script| ["sh", "-c", script]).collect();
    for command in commands.iter().copied().chain(scripts.iter().map(|command| &command[..])) {
        assert_eq!(Fault::of(command), None, "{command:?}");
    }
}

#[test]
fn the_lines_before_an_error_still_run() {
    let runs = |script| Fault::of(&["sh", "-c", script]).unwrap().still_runs;
    assert_eq!([runs("sleep 5\nif a; then\nb &;\nfi"), runs("sleep 5; b &;")], ["sleep 5\n", ""]);
}

#[test]
fn a_script_past_the_limit_is_not_read_to_its_end() {
    let ends_badly = |words: usize| syntax::error(&format!("{}fi", "a;".repeat(words))).is_some();
    assert!(ends_badly(super::words::MAX_WORDS - 1));
    assert!(!ends_badly(super::words::MAX_WORDS));
}

#[test]
fn no_script_takes_much_stack_or_time() {
    let check = || {
        for piece in
            ["( ", "{ ", "$(", "${", "\"$(", "\"${a:-", "if ", "a() ", "<<a ", "a|", "1", "$((", "case a in a) "]
        {
            let script = piece.repeat(200_000 / piece.len());
            assert!(syntax::error(&script).is_none_or(|error| error.runs.is_empty()), "{piece}");
        }
    };
    std::thread::Builder::new().stack_size(256 << 10).spawn(check).unwrap().join().unwrap();
}

const PIECES: &[&str] = &[
    ";", "&", "&&", "|", "(", ")", "{ ", " }", "'", "\"", "`", "$(", "${", "\\", "\n", "#", ">", "<", "<<a", " ", ";;",
    " then ", " fi", " do ", " done", "if ", "while ", "! ", "=", "$", "2", " esac", " in ",
];

/// Valid scripts, each with up to two slips.
fn slipped_script() -> impl Strategy<Value = String> {
    let slip = (any::<Index>(), 0..4_usize, prop_oneof![Just(""), select(PIECES)]);
    (vec(select(VALID), 1..3), select(&["\n", "; "][..]), vec(slip, 1..3)).prop_map(|(scripts, joint, slips)| {
        let mut chars: Vec<char> = scripts.join(joint).chars().collect();
        for (at, removed, added) in slips {
            let at = at.index(chars.len());
            chars.splice(at..chars.len().min(at + removed), added.chars());
        }
        chars.into_iter().collect()
    })
}

/// `None` if the shell is not installed. With `-n`, it runs nothing.
fn accepts(shell: &[&str], script: &str) -> Option<bool> {
    let output = Command::new(shell[0]).args(&shell[1..]).args(["-n", "-c", "--", script]).output().ok()?;
    // bash prints an error in `[[ … ]]`, and stops reading, but exits with 0.
    let says_error = String::from_utf8_lossy(&output.stderr).lines().any(|line| line.contains(": -c: line "));
    Some(output.status.success() && !says_error)
}

/// `SCRIPTS=20000` with `--nocapture` gives the figures in docs/performance.md.
#[test]
fn a_syntax_error_is_one_for_every_installed_shell() {
    let count = std::env::var("SCRIPTS").map_or(300, |count| count.parse().unwrap());
    let shells = [&["bash"][..], &["dash"], &["busybox", "sh"]];
    let (mut runner, mut refused, mut found, mut wrong) = (TestRunner::deterministic(), 0, 0, Vec::new());
    for _ in 0..count {
        let script = slipped_script().new_tree(&mut runner).unwrap().current();
        let is_refused = shells.iter().filter_map(|shell| accepts(shell, &script)).all(|accepts| !accepts);
        let has_error = syntax::error(&script).is_some();
        refused += usize::from(is_refused);
        found += usize::from(is_refused && has_error);
        wrong.extend((has_error && !is_refused).then_some(script));
    }
    println!("{count} scripts, {refused} refused by every shell, {found} of those found");
    assert!(wrong.is_empty(), "a shell accepts {wrong:#?}");
    assert!(found * 4 > count, "only {found} errors were found");
}

#[test]
fn a_shell_keeps_sigterm_unless_it_becomes_the_app_or_has_a_trap() {
    use WhyShellStays::{IfDash, WithoutExec, WithoutTrap};
    // For bash, and for sh on Alpine, on Debian and in an unknown image.
    let (exec, trap) = (Some(WithoutExec), Some(WithoutTrap));
    for (script, expected) in [
        ("app", [None, None, exec, None]),
        ("migrate && A=1 app", [None, None, exec, Some(IfDash)]),
        ("set -e\nmigrate\napp\n", [None, exec, exec, Some(IfDash)]),
        ("app >/log 2>&1", [exec, None, exec, None]),
        ("exec 2>&1; . /vault/secrets/db; app", [None, None, exec, Some(IfDash)]),
        ("app | tee /log", [trap; 4]),
        ("exec app | tee /log", [trap; 4]),
        ("app & wait", [trap; 4]),
        ("app & sleep infinity", [trap; 4]),
        ("app; echo ended", [trap; 4]),
        ("while true; do app; sleep 60; done", [trap; 4]),
        ("migrate && exec app", [None; 4]),
        ("migrate; A=1 exec app", [None; 4]),
        ("if a; then exec app; else exec other; fi", [None; 4]),
        ("trap 'kill $!' TERM; app & wait", [None; 4]),
        ("trap 'rm -f /tmp/x' EXIT; app", [exec; 4]),
        ("cleanup() { rm x; }; trap cleanup EXIT INT TERM; app", [exec; 4]),
        ("trap 'rm -f /tmp/x' EXIT; app & wait", [trap; 4]),
        ("trap 'kill -HUP $!' HUP; app & wait", [trap; 4]),
        ("trap 'kill $!; wait' EXIT; app & wait", [None, trap, trap, None]),
        ("trap 'ending=1' SIGTERM; until [ $ending ]; do app; done", [None; 4]),
        ("trap 'rm x' EXIT; exec app", [None; 4]),
        ("trap '' HUP; app", [None, None, exec, Some(IfDash)]),
        (". /lib.sh; run_forever; echo ended", [None; 4]),
        ("setup; $COMMAND", [None; 4]),
        ("setup && sleep infinity", [None; 4]),
        ("setup; while true; do date; sleep 1; done", [None; 4]),
    ] {
        let shells =
            [("bash", "web:1"), ("sh", "node:22-alpine3.20"), ("/bin/sh", "python:3.13-slim"), ("sh", "web:1")];
        let verdicts = shells.map(|(shell, image)| keeps_sigterm(&[shell, "-c", script], image));
        assert!(verdicts.iter().flatten().all(|(_, app)| app == "app"), "{script}: {verdicts:?}");
        assert_eq!(verdicts.map(|verdict| verdict.map(|(stays, _)| stays)), expected, "{script}");
    }
    assert_eq!(keeps_sigterm(&["tini", "-g", "--", "sh", "-c", "app | tee"], "web:1"), None);
}
