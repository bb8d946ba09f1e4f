use super::*;
use crate::base::names;

const DRAIN: &str = "containers: [preStop: {steps: [sleep: {seconds: 5}, drain: {}]}]";

/// As `render` leaves it.
fn rendered(policy: &str) -> Value {
    let decision = Cluster::new(&[("shop/p", policy)]).decide(&json!({"spec": yaml("containers: [name: app]")}));
    let mut pod = stripped(&decision.mutated.unwrap());
    pod["metadata"]["annotations"][names::RENDERED] = decision.matched.as_rendered().into();
    pod
}

fn admitted(pod: &Value, name: &str, policy: &str) -> Outcome {
    Outcome { pod: Cluster::new(&[(name, policy)]).decide(pod).mutated.unwrap(), notes: String::new() }
}

#[test]
fn the_webhook_adds_nothing_twice_and_takes_nothing_away() {
    let pod = rendered(DRAIN);
    for (name, policy) in [("shop/p", DRAIN), ("other-name", DRAIN), ("observe", "priority: 0")] {
        let admitted = admitted(&pod, name, policy).pod;
        assert_eq!(admitted["spec"], pod["spec"], "{name}");
        let stamp = pod::annotation(&admitted, names::POLICIES).unwrap();
        assert!(stamp.starts_with(name) && !stamp.contains(','), "{stamp}");
    }
}

#[test]
fn another_policy_adds_to_a_rendered_one_and_a_newer_version_replaces_it() {
    let (pod, flush) = (rendered(DRAIN), "containers: [preStop: {steps: [{name: flush, exec: {command: [flush]}}]}]");
    assert_eq!(admitted(&pod, "shop/q", flush).step_names("app", "preStop"), ["sleep", "drain", "flush"]);
    assert_eq!(admitted(&pod, "shop/p", flush).step_names("app", "preStop"), ["flush"]);
}

#[test]
fn the_annotation_cannot_ask_for_the_operators_work() {
    let spec = yaml("{selector: {}, init: {waitFor: [service: {name: db}]}}");
    for text in [json!([{"name": "x", "spec": spec}]).to_string(), "nonsense".to_owned()] {
        let pod =
            json!({"metadata": {"annotations": {names::RENDERED: text}}, "spec": yaml("containers: [name: app]")});
        assert_eq!(admitted(&pod, "observe", "priority: 0").pod["spec"], pod["spec"]);
    }
}
