//! Manifests from `kubectl lifecycle render`, in a namespace that has no policy.

use e2e::{Namespace, assert_contains, operator, plugin, read, sample};

use super::run_verify;

#[test]
fn a_rendered_app_loses_no_request_and_the_webhook_adds_nothing_to_it() {
    let ns = Namespace::new("rendered");
    let input = format!("{}\n---\n{}", read("config/relay.yaml"), read("e2e/runtimes/node.yaml"));
    ns.apply(plugin(&ns, &["render", "--agent-image", &operator::image()]).input(input).succeed());
    ns.await_rollout("deploy/web");
    let ran = run_verify(&ns, &["deploy/web", "--path=/slow/0.3", "-o", "junit"]);
    assert_eq!(ran.code, Some(0), "{ran:#?}");
    assert_contains(&ran.stdout, r#"tests="1" failures="0" errors="0""#);

    let mut pod = ns.get("deployment/web")["spec"]["template"].take();
    (pod["apiVersion"], pod["kind"], pod["metadata"]["name"]) = ("v1".into(), "Pod".into(), "web".into());
    let ours = |pod: &serde_json::Value| {
        let names: Vec<_> =
            pod["spec"]["initContainers"].as_array().unwrap().iter().map(|it| it["name"].clone()).collect();
        let (app, grace) = (&pod["spec"]["containers"][0], &pod["spec"]["terminationGracePeriodSeconds"]);
        serde_json::json!([names, app["lifecycle"], app["ports"], grace])
    };
    ns.apply(sample("relay", &[("name: relay", "name: same")]));
    let admitted = ns.dry_run(&pod).unwrap();
    assert_contains(admitted["metadata"]["annotations"]["managed-lifecycle.dev/policies"].as_str().unwrap(), "same@");
    assert_eq!(ours(&admitted), ours(&pod));
}
