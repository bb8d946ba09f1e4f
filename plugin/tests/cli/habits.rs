//! What users of kubectl take for granted.

use super::*;

#[test]
fn every_commands_help_has_examples() {
    for command in ["", "preview", "lint", "explain", "timeline", "liveness", "completion"] {
        let ran = run(&format!("{command} --help"), "");
        assert!(ran.code == 0 && ran.stdout.contains("Examples:\n  "), "{ran:?}");
    }
}

#[test]
fn a_closed_pipe_is_quiet_and_keeps_the_exit_status() {
    let input = format!("{WEB}{LONG_HOOK}---\n").repeat(600);
    let (reader, writer) = std::io::pipe().unwrap();
    drop(reader);
    let mut lint = command(&["lint", "-f", "-"]);
    lint.stdout(writer);
    let ran = finish(lint, input.as_bytes());
    assert_eq!((ran.code, &*ran.stderr), (1, ""));
}

#[test]
fn a_pipe_gets_no_colour_unless_it_is_forced() {
    let input = format!("{WEB}{LONG_HOOK}");
    assert!(!run("lint -f -", &input).stdout.contains('\u{1b}'));
    let mut forced = command(&["lint", "-f", "-"]);
    forced.env("CLICOLOR_FORCE", "1");
    assert!(finish(forced, input.as_bytes()).stdout.contains("\u{1b}[31merror"));
}

#[test]
fn control_characters_in_the_input_reach_no_output() {
    const NAME: &str = r#""a\e[2J\r\x9b\a""#;
    let workload = format!("{WEB}{LONG_HOOK}")
        .replace("name: app", &format!("name: {NAME}"))
        .replace("name: web", &format!("name: {NAME}"));
    let faulty = policy("ManagedLifecycle", &format!("{{selector: {{}}, {NAME}: 1}}"));
    for input in [policy("ManagedLifecycle", SLEEP) + &workload, faulty] {
        for line in ["lint", "lint -o json", "lint -o sarif", "preview", "preview -o yaml", "preview -o json"] {
            let Ran { stdout, stderr, .. } = run(&format!("{line} -f -"), &input);
            let all = stdout + &stderr;
            assert!(all.contains("[2J") && !all.contains(|c: char| c.is_control() && c != '\n'), "{line}: {all:?}");
        }
    }
}

#[test]
fn a_command_that_needs_a_cluster_says_when_there_is_none() {
    run("explain web --kubeconfig absent", "").assert_says(2, "cannot load the cluster configuration");
    run("explain svc/web --kubeconfig absent", "").assert_says(2, "not a kind of workload");
    run("timeline pod/../secrets --kubeconfig absent", "").assert_says(2, "not a valid name");
}

#[test]
#[cfg(unix)]
fn shells_and_kubectl_can_complete_it() {
    assert!(run("completion zsh", "").stdout.contains("--fail-on"));
    let folder = tempfile::tempdir().unwrap();
    let link = folder.path().join("kubectl_complete-lifecycle");
    std::os::unix::fs::symlink(PROGRAM, &link).unwrap();
    let complete =
        |words: &[&str]| String::from_utf8(Command::new(&link).args(words).output().unwrap().stdout).unwrap();
    assert_eq!(complete(&["ti"]), "timeline\n:4\n");
    assert!(complete(&["liveness", ""]).starts_with("pause\nresume\n"));
    assert_eq!(complete(&["liveness", "pause", "--f"]), "--for\n:4\n");
    assert_eq!(complete(&["lint", "--fa"]), "--fail-on\n:4\n");
    assert_eq!(complete(&["lint", "-o", ""]), "text\njson\nsarif\njunit\n:4\n");
    assert_eq!(complete(&["preview", "-f", ""]), ":0\n");
}

#[test]
fn the_krew_manifest_names_the_commands_that_write() {
    let script = std::fs::read_to_string(crate::repository_root().join("release/pack-plugin")).unwrap();
    let (_, writers) = script.split_once("write to the cluster:").unwrap();
    assert!(["verify", "liveness"].iter().all(|command| writers.contains(command)));
}
