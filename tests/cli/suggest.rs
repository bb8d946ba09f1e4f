//! `suggest`, judged by what `lint` and `preview` say once its policies are applied.

use std::{collections::BTreeSet, fs};

use proptest::{collection::vec, prelude::*, sample::select, test_runner::RngSeed};
use serde_json::{Value, json};

use super::{SLEEP, policy, run};

const SERVER: &str = "ports: [containerPort: 80], readinessProbe: {tcpSocket: {port: 80}}";

fn workload(kind: &str, name: &str, labels: &str, containers: &str) -> String {
    let (version, rest) = if kind == "Job" { ("batch/v1", "restartPolicy: Never") } else { ("apps/v1", "") };
    let selector = if kind == "Job" { String::new() } else { format!("selector: {{matchLabels: {labels}}},") };
    format!(
        "apiVersion: {version}\nkind: {kind}\nmetadata: {{name: {name}}}\nspec: {{{selector} template: {{metadata: \
         {{labels: {labels}}}, spec: {{containers: [{containers}], {rest}}}}}}}\n---\n"
    )
}

fn web(fields: &str) -> String {
    workload("Deployment", "web", "{app: web}", &format!("{{name: app, image: shop, {fields}}}"))
}

struct Outcome {
    policies: String,
    stderr: String,
    before: BTreeSet<String>,
    after: BTreeSet<String>,
}

/// Also checks what holds for every input. `files` are more arguments.
#[track_caller]
fn suggest(files: &str, input: &str) -> Outcome {
    let ran = run(&format!("suggest -f - {files}"), input);
    assert_eq!(ran.code, 0, "{ran:?}");
    let applied = format!("{input}\n---\n{}", ran.stdout);
    let findings = |input: &str| -> BTreeSet<String> {
        let rows = run(&format!("lint -o json -f - {files}"), input).json();
        let rows = rows.as_array().unwrap().iter();
        rows.map(|row| ["rule", "name", "container", "file", "line"].map(|key| row[key].to_string()).join(" "))
            .collect()
    };
    let (before, after) = (findings(input), findings(&applied));
    assert!(after.is_subset(&before), "{:?}\n{}", after.difference(&before), ran.stdout);
    assert_eq!(ran.stderr.matches(": not fixed [").count(), after.len(), "{ran:?}");
    assert_eq!(run(&format!("suggest -f - {files}"), &applied).stdout, "", "after {}", ran.stdout);
    Outcome { policies: ran.stdout, stderr: ran.stderr, before, after }
}

/// The names of the policies that each workload gets.
fn stamps(files: &str, input: &str) -> Vec<(Value, String)> {
    let list = run(&format!("preview -o json -f - {files}"), input).json();
    let stamp = |item: &Value| {
        let template = ["/spec/jobTemplate/spec/template", "/spec/template", ""].iter().find_map(|at| item.pointer(at));
        template.unwrap()["metadata"]["annotations"]["managed-lifecycle.dev/policies"]
            .as_str()
            .unwrap_or_default()
            .to_owned()
    };
    list["items"].as_array().unwrap().iter().map(|item| (item["metadata"]["name"].clone(), stamp(item))).collect()
}

#[test]
fn each_finding_that_a_policy_can_fix_is_fixed() {
    let probes = |readiness, liveness| {
        format!("readinessProbe: {{grpc: {{port: 1}}, {readiness}}}, livenessProbe: {{grpc: {{port: 1}}, {liveness}}}")
    };
    for (input, expected) in [
        (web("ports: [containerPort: 80]"), "readiness: {tcpSocket: {port: 80}"),
        (web(SERVER), "- sleep: {seconds: 5}"),
        (web("lifecycle: {preStop: {exec: {command: [sh, -c, 'flush; sleep 45']}}}"), "shutdownSeconds: 30"),
        (web("lifecycle: {preStop: {exec: {command: [sleep, infinity]}}}"), "timeoutSeconds: 30"),
        (web("lifecycle: {preStop: {exec: {command: [sleep, '9']}}}"), "- sleep: {seconds: 9}"),
        (web("lifecycle: {postStart: {tcpSocket: {port: 81}}}"), "waitFor: {tcpSocket: {port: 81}}"),
        (web("lifecycle: {postStart: {exec: {command: [curl, 'localhost:82/warm']}}}"), "{port: 82}"),
        (
            web("lifecycle: {postStart: {exec: {command: [sh, -c, 'until nc db 1; do sleep 1; done']}}}"),
            "timeoutSeconds: 300",
        ),
        (web(&probes("failureThreshold: 6", "")), "liveness: {failureThreshold: 7}"),
        (web(&probes("initialDelaySeconds: 200", "")), "startupBudgetSeconds: 240"),
        (web(&probes("", "timeoutSeconds: 15")), "liveness: {periodSeconds: 15}"),
        (
            workload("Job", "report", "{}", "{name: app, image: a}, {name: cloud-sql-proxy, image: b}"),
            "- name: cloud-sql-proxy",
        ),
        (
            web(SERVER) + &policy("ManagedLifecycle", "{selector: {}, containers: [preStop: {steps: [drain: {}]}]}"),
            "priority: -1",
        ),
    ] {
        let outcome = suggest("", &input);
        assert!(outcome.policies.contains(expected), "{input}\n{}{}", outcome.policies, outcome.stderr);
        assert!(!outcome.before.is_empty());
        assert!(outcome.after.is_empty(), "{input}\n{:?}", outcome.after);
    }
}

#[test]
fn what_needs_knowledge_is_listed_and_never_guessed() {
    let meshed = "{name: app, image: a, ports: [containerPort: 80]}, {name: istio-proxy, image: b}";
    for (input, listed) in [
        (web("readinessProbe: {httpGet: {port: htpp}}"), "[probe-port-unknown]"),
        (workload("Deployment", "web", "{app: web}", meshed), "[no-readiness-probe]"),
        (web(SERVER).replace("{name: web}", "{name: web, namespace: kube-system}"), "do not apply in its namespace"),
        (web(SERVER) + &web("").replace("name: web", "name: idle"), "the same labels as those of Deployment/idle"),
    ] {
        let outcome = suggest("", &input);
        assert!(outcome.stderr.contains(listed), "{}", outcome.stderr);
        assert!(!outcome.policies.contains("readiness"), "{}", outcome.policies);
    }
}

#[test]
fn a_runtime_gets_its_steps_unless_its_author_wrote_a_hook() {
    let nginx = |more: &str| web(&format!("{SERVER}, {more}")).replace("image: shop", "image: nginx:1.27");
    let has_steps = |input: &str| suggest("", input).policies.contains("SIGQUIT");
    assert!(suggest("", &nginx("")).policies.contains("# The container runs nginx, recognized from its image."));
    assert!(has_steps(&nginx("lifecycle: {preStop: {sleep: {seconds: 20}}}")));
    assert!(!has_steps(&nginx("lifecycle: {preStop: {exec: {command: [/quit]}}}")));
    assert!(!has_steps(&web("").replace("image: shop", "image: nginx")), "it serves nothing");

    let fleet = policy("ClusterManagedLifecycle", &SLEEP.replace('5', "45")) + &nginx("");
    let applied = run("preview -f - -o json", format!("{fleet}{}", suggest("", &fleet).policies)).json();
    let hook =
        applied["items"][0]["spec"]["template"]["spec"]["containers"][0]["lifecycle"]["preStop"]["exec"]["command"][2]
            .clone();
    let plan: Value = serde_json::from_str(hook.as_str().unwrap()).unwrap();
    assert_eq!(plan["steps"][0]["sleep"], json!({"seconds": 45}));

    assert!(run("suggest -f - --runtime haproxy", web(SERVER)).stdout.contains("haproxy, given with --runtime"));
    run("suggest -f - --runtime apache", "").assert_says(2, "nginx, haproxy");
}

#[test]
fn a_runtimes_steps_hide_no_other_need() {
    let policies = |fields: &str| suggest("", &web(fields)).policies;
    assert!(policies("command: [gunicorn, app], ports: [containerPort: 80]").contains("readiness:"));
    let sleeps =
        format!("command: [node, app.js], {SERVER}, lifecycle: {{preStop: {{exec: {{command: [sleep, '40']}}}}}}");
    assert!(policies(&sleeps).contains("shutdownSeconds: 30"));
    let behind_shell = policies(&format!("command: [sh, -c, 'envsubst < a > b; nginx -g \"daemon off;\"'], {SERVER}"));
    assert!(behind_shell.contains("drain:") && !behind_shell.contains("signal:"), "{behind_shell}");

    let two = web(SERVER) + &workload("Deployment", "db", "{app: db}", "{name: db, image: mysql}");
    run("suggest -f - --runtime nginx", two).assert_says(0, "all 2 workloads run nginx");
}

#[test]
fn labels_that_yaml_would_misread_stay_text() {
    let input = workload(
        "Deployment",
        "'1'",
        "{'on': 'no', id: '010', empty: ''}",
        &format!("{{name: '1e3', image: a, {SERVER}}}"),
    );
    assert_eq!(suggest("", &input.replace(", readinessProbe: {tcpSocket: {port: 80}}", "")).after.len(), 0);
}

#[test]
fn workloads_with_the_same_needs_share_policies() {
    let server = |number| {
        let labels = format!("{{app: app-{number}, release: shop-{number}}}");
        workload("Deployment", &format!("app-{number}"), &labels, &format!("{{name: c{number}, image: a, {SERVER}}}"))
    };
    let outcome = suggest("", &(0..200).map(server).collect::<String>());
    assert_eq!((outcome.policies.matches("kind: ManagedLifecycle").count(), outcome.after.len()), (2, 0));
}

proptest! {
    #![proptest_config(ProptestConfig {
        cases: 12, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..ProptestConfig::default()
    })]

    /// The labels overlap in every way, but no two workloads have the very same.
    #[test]
    fn a_workload_gets_one_policy_if_it_needs_one_and_otherwise_none(
        fleet in vec((select(&["", SERVER, "ports: [containerPort: 81]"][..]), 0..3, 0..3, 0..3), 1..14)
    ) {
        let (mut input, mut seen, mut needs) = (String::new(), BTreeSet::new(), Vec::new());
        for (fields, app, tier, version) in fleet.into_iter().filter(|it| seen.insert((it.1, it.2, it.3))) {
            let optional = |key, value| if value == 0 { String::new() } else { format!(", {key}: v{value}") };
            let labels = format!("{{app: a{app}{}{}}}", optional("tier", tier), optional("version", version));
            input += &workload("Deployment", &format!("w{}", needs.len()), &labels, &format!("{{name: app, image: a, {fields}}}"));
            needs.push(usize::from(!fields.is_empty()));
        }
        let outcome = suggest("", &input);
        prop_assert!(outcome.after.is_empty(), "{}", outcome.stderr);
        let got: Vec<usize> = stamps("", &(input + &outcome.policies)).iter().map(|(_, it)| it.matches('@').count()).collect();
        prop_assert_eq!(got, needs);
    }
}

#[test]
#[ignore = "needs ../shared/corpus, which is not in the repository"]
fn over_the_corpus_few_findings_are_left_and_healthy_workloads_are_untouched() {
    let (mut before, mut left) = (0, Vec::new());
    // Each file alone, since several hold versions of one workload.
    for file in fs::read_dir("../shared/corpus").unwrap().map(|file| file.unwrap().path()) {
        if file.extension().is_some_and(|extension| extension == "yaml") {
            let files = file.to_str().unwrap();
            let outcome = suggest(files, "");
            for (name, _) in stamps(files, &outcome.policies).iter().filter(|(_, stamp)| !stamp.is_empty()) {
                assert!(outcome.before.iter().any(|it| it.contains(&name.to_string())), "{files}: {name}");
            }
            before += outcome.before.len();
            // No policy reaches kube-system, or changes an init container's script.
            left.extend(
                outcome
                    .after
                    .into_iter()
                    .filter(|it| !it.contains("csi-azuredisk-node") && !it.contains("unbounded-wait")),
            );
        }
    }
    assert!(before > 90 && left.len() * 20 <= before, "{left:#?} of {before}");
}
