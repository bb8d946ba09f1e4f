use std::fs;

use super::*;

fn broken(name: &str) -> String {
    WEB.replacen("name: web", &format!("name: {name}"), 1) + LONG_HOOK + "---\n"
}

#[test]
fn only_a_new_finding_fails_wherever_the_old_ones_move() {
    let folder = tempfile::tempdir().unwrap();
    let file = folder.path().join("baseline.json");
    let with = |flag: &str, input: &str| run(&format!("lint -f - -o json --{flag} {}", file.display()), input);
    assert_eq!(with("write-baseline", &(broken("a") + &broken("b"))).code, 0);
    // As an editor on Windows may save it.
    fs::write(&file, format!("\u{feff}{}", fs::read_to_string(&file).unwrap().replace('\n', "\r\n"))).unwrap();

    let moved = with("baseline", &format!("\n\n{}{}", broken("b").replace("45", "50"), broken("a")));
    assert_eq!((moved.code, moved.findings().len(), &*moved.stderr), (0, 0, ""));
    for new in ["c", "a"] {
        let more = with("baseline", &(broken("a") + &broken("b") + &broken(new)));
        assert_eq!((more.code, more.findings()), (1, vec!["prestop-exceeds-grace:51".to_owned()]));
    }
    with("baseline", &broken("a")).assert_says(0, "the baseline has 1 finding that the input no longer has");
}

#[test]
fn a_baseline_replaces_no_other_file_and_is_not_written_from_a_part_of_the_input() {
    let folder = tempfile::tempdir().unwrap();
    let [manifest, absent] = ["web.yaml", "absent.json"].map(|name| folder.path().join(name));
    fs::write(&manifest, WEB).unwrap();
    run(&format!("lint -f - --write-baseline {}", manifest.display()), WEB).assert_says(2, "is not replaced");
    assert_eq!(fs::read_to_string(&manifest).unwrap(), WEB);
    run(&format!("lint -f - --write-baseline {}", absent.display()), broken("a") + "[")
        .assert_says(2, "not valid YAML");
    run(&format!("lint -f - --baseline {}", absent.display()), WEB).assert_says(2, "cannot read");
}

#[test]
fn junit_has_a_case_for_each_finding_each_clean_workload_and_each_error() {
    let warning = WEB.replacen("name: web", "name: slow", 1)
        + "          livenessProbe: {tcpSocket: {port: 1}, periodSeconds: 1}\n---\n";
    let ran = run("lint -f - -f absent.yaml -o junit", broken("\"a<&\\e\"") + &warning + WEB);
    let document = roxmltree::Document::parse(&ran.stdout).unwrap();
    let cases = document.descendants().filter(|node| node.has_tag_name("testcase")).map(|case| {
        let outcome = case.first_element_child().map_or("passed", |child| child.tag_name().name());
        format!("{} {outcome}", case.attribute("classname").unwrap())
    });
    let expected = [
        r"default/Deployment/a<&\u{1b} failure",
        "default/Deployment/slow skipped",
        "default/Deployment/web passed",
        "input error",
    ];
    assert_eq!((cases.collect::<Vec<_>>(), ran.code), (expected.map(str::to_owned).to_vec(), 2));

    let unreachable = run("verify deploy/web -o junit --kubeconfig absent", "");
    let document = roxmltree::Document::parse(&unreachable.stdout).unwrap();
    assert!(unreachable.code == 2 && document.descendants().any(|node| node.has_tag_name("error")));
}
