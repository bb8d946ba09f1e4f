use super::*;

const DRAIN: &str = "{selector: {}, containers: [{preStop: {steps: [sleep: {seconds: 5}, drain: {}]}}]}";
const RENDER: &str = "render --agent-image example.com/agent:1";

fn with_web(spec: &str) -> String {
    policy("ManagedLifecycle", spec) + WEB
}

fn objects(ran: &Ran) -> Vec<Value> {
    assert_eq!(ran.code, 0, "{ran:?}");
    serde_saphyr::from_multiple(&ran.stdout).unwrap()
}

#[test]
fn the_template_is_what_the_webhook_would_make_and_gets_nothing_twice() {
    let rendered = run(RENDER, with_web(DRAIN));
    let [web] = &objects(&rendered)[..] else { panic!("{rendered:?}") };
    let template = |input: String| {
        run("preview -f - -o json --agent-image example.com/agent:1", input).json()["items"][0]["spec"]["template"]
            .take()
    };
    assert_eq!(web["spec"]["template"]["spec"], template(with_web(DRAIN))["spec"]);
    // A stamp would let the Pod pass the guard of a migration.
    assert!(!rendered.stdout.contains("managed-lifecycle.dev/policies"));
    for spec in [DRAIN, "{selector: {}}"] {
        let again = policy("ClusterManagedLifecycle", spec).replace("name: p", "name: other") + &rendered.stdout;
        assert_eq!(template(again.clone())["spec"], web["spec"]["template"]["spec"]);
        assert_eq!(run(RENDER, again).stdout, rendered.stdout);
    }
    assert_eq!(objects(&run(&format!("{RENDER} --keep-policies"), with_web(DRAIN)))[0]["kind"], "ManagedLifecycle");
}

#[test]
fn each_part_that_needs_the_operator_is_named_and_nothing_is_printed() {
    let spec = "{selector: {}, rollout: {mode: Automatic, after: [{name: tidy, from: app, command: [a]}]}, \
        init: {waitFor: [tcpSocket: {host: a, port: 1}, service: {name: db}], \
        steps: [{name: migrate, from: app, command: [a], runs: OncePerRevision}]}, termination: {eviction: ReplaceFirst}, \
        containers: [{startupBoost: {cpuLimit: '2'}, probes: {learn: {}, restarts: {maxConcurrent: 1}}, \
        busy: {gauge: {port: 1, name: a}, holdEvictionSeconds: 9}}]}";
    let ran = run(RENDER, with_web(spec));
    let fields = "init.waitFor[1] init.steps[0].runs containers[0].probes.learn containers[0].probes.restarts.maxConcurrent \
        containers[0].startupBoost containers[0].busy.holdEvictionSeconds termination.eviction rollout.mode rollout.after";
    for field in fields.split(' ') {
        ran.assert_says(1, &format!("<stdin>:1: the policy p needs the operator for {field}"));
    }
    assert!(ran.stdout.is_empty() && !ran.stderr.contains("waitFor[0]"), "{ran:?}");
}

#[test]
fn nothing_is_printed_that_could_not_start_or_that_a_policy_denies() {
    let denying = with_web("{selector: {}, rules: {deny: [prestop-exceeds-grace]}}") + LONG_HOOK;
    for (input, code, text) in [
        (with_web(DRAIN), 2, "name their image with --agent-image"),
        (denying, 1, "is denied"),
        (WEB.to_owned(), 2, "the input has no ManagedLifecycle"),
        (with_web(SLEEP) + "---\n[", 2, "not valid YAML"),
    ] {
        let ran = run("render", input);
        ran.assert_says(code, text);
        assert_eq!(ran.stdout, "");
    }
    let sleeping = run("render --namespace-labels a=b", with_web(SLEEP));
    assert_eq!(objects(&sleeping)[0]["spec"]["template"]["spec"]["terminationGracePeriodSeconds"], 35);
}
