//! The chart: what it renders, what it may do, and what it leaves behind.

use std::fs;

use e2e::{
    Creations, Load, Namespace, assert_contains, helm, kubectl,
    operator::{self, CHART, NAMESPACE},
    pod, run, until,
};

use crate::support::*;

const POLICY_CRD: &str = "crd/managedlifecycles.managed-lifecycle.dev";

#[test]
fn it_renders_the_same_twice() {
    let every_option = "certManager.enabled=true,networkPolicy.enabled=true,dashboard.enabled=true,alerts.enabled=true";
    for values in ["replicas=2", every_option] {
        let render = || helm(&["template", NAMESPACE, CHART, "--set", values]);
        let first = render();
        assert_contains(&first, "kind: MutatingWebhookConfiguration");
        assert!(first == render(), "{values}");
    }
}

#[test]
fn bad_values_are_refused_by_name() {
    for (values, cause) in [
        ("replicaCount=3", "replicaCount"),
        ("webhook.timeout=3", "timeout"),
        ("image.pullPolicy=Sometimes", "pullPolicy"),
        ("certificates.lifetimeSeconds=1", "lifetimeSeconds"),
        ("certificates.caLifetimeSeconds=3600", "must not exceed certificates.caLifetimeSeconds"),
        ("hostNetwork=true", "set webhook.port"),
    ] {
        assert_contains(&run("helm", &["template", CHART, "--set", values]).result().unwrap_err(), cause);
    }
}

pub fn may(user: &str, request: &str) -> bool {
    let arguments: Vec<_> = ["auth", "can-i", "--as", user].into_iter().chain(request.split(' ')).collect();
    let answer = run("kubectl", &arguments).finish();
    assert!(answer.stdout.starts_with("yes") || answer.stdout.starts_with("no"), "{answer:?}");
    answer.code == Some(0)
}

#[test]
fn the_operator_may_do_only_what_it_needs() {
    let operator = "system:serviceaccount:managed-lifecycle:managed-lifecycle";
    for (request, expected) in [
        ("update secret/managed-lifecycle-tls -n managed-lifecycle", true),
        ("get secret/other -n managed-lifecycle", false),
        ("create secrets -n managed-lifecycle", false),
        ("list secrets -A", false),
        ("get configmaps -n default", false),
        ("patch mutatingwebhookconfigurations/managed-lifecycle", true),
        ("patch mutatingwebhookconfigurations/other", false),
        ("create mutatingwebhookconfigurations", false),
        ("patch validatingadmissionpolicybindings/managed-lifecycle-migrations-4", true),
        ("patch validatingadmissionpolicybindings/managed-lifecycle-fields", false),
        ("update leases/other -n managed-lifecycle", false),
        ("create pods --subresource=exec -n default", false),
        ("patch managedlifecycles -n default", false),
        ("patch statefulsets -n default", false),
        ("create jobs -n default", true),
        ("patch deployments -n default", true),
    ] {
        assert_eq!(may(operator, request), expected, "{request}");
    }
}

#[test]
fn editors_write_their_own_namespaces_policies_and_nothing_else() {
    let ns = Namespace::new("roles");
    for role in ["edit", "view"] {
        ns.kubectl(&["create", "rolebinding", role, "--clusterrole", role, "--user", role]);
    }
    let here = |request| format!("{request} -n {}", ns.name);
    until("the bindings", || {
        may("edit", &here("create managedlifecycles")) && may("view", &here("list lifecyclereports"))
    });
    assert!(!may("view", &here("create managedlifecycles")));
    assert!(may("edit", &here("patch lifecyclereports")), "for a rerun");
    for request in ["patch lifecyclereports --subresource=status", "patch migrationrecords", "delete migrationguards"] {
        assert!(!may("edit", &here(request)), "{request}");
    }
    assert!(!may("edit", "create managedlifecycles -n default"));
    assert!(!may("edit", "create clustermanagedlifecycles"));
}

/// Everything in the operator's namespace but what Kubernetes puts in each, and what bears its name outside.
fn belongings() -> Vec<String> {
    let inside = own(&[
        "get",
        "all,secrets,configmaps,serviceaccounts,roles,rolebindings,leases,pdb,networkpolicies",
        "-o=name",
    ]);
    let outside = kubectl(&[
        "get",
        "clusterroles,clusterrolebindings,mutatingwebhookconfigurations,validatingwebhookconfigurations,validatingadmissionpolicies",
        "-o=name",
    ]);
    let inside = inside.lines().filter(|name| !["serviceaccount/default", "configmap/kube-root-ca.crt"].contains(name));
    inside.chain(outside.lines().filter(|name| name.contains(NAMESPACE))).map(str::to_owned).collect()
}

#[test]
fn an_uninstall_leaves_only_the_crds_and_the_packaged_chart_takes_over() {
    let ns = Namespace::new("reinstall");
    ns.apply_file("config/drain.yaml");
    ns.apply_file("e2e/manifests/web.yaml");
    ns.await_rollout("deployment/web");
    let load = Load::start(&ns, "http://web/");
    let folder = tempfile::tempdir().unwrap();
    let outside = folder.path().to_str().unwrap();
    let packaged = helm(&["package", CHART, "--destination", outside]);
    let package = packaged.split_whitespace().last().unwrap();

    assert!(!belongings().is_empty());
    let stream = managed("stream");
    let creations = Creations::start(&stream);
    let restore = operator::uninstall();
    until("nothing to be left", || belongings().is_empty());
    ns.get("managedlifecycle/drain");
    ns.dry_run(pod::fixture("a", "a", "serve")).unwrap();

    restore.apply(package, &[]);
    operator::settle();
    creations.assert_recovered();
    ns.kubectl(&["rollout", "restart", "deployment/web"]);
    ns.await_rollout("deployment/web");
    until("the old Pods to go", || ns.list("pods", "app=web").len() == 3);
    let tally = load.stop();
    assert!(tally.sent > 0 && tally.failed == 0, "{tally:?}");
    ns.await_object("managedlifecycle/drain", "three current Pods", |policy| policy["status"]["pods"]["current"] == 3);

    // The next version of the chart differs in a CRD.
    run("tar", &["-xzf", package, "-C", outside]).succeed();
    let crd = folder.path().join("managed-lifecycle/files/managedlifecycles.yaml");
    fs::write(&crd, fs::read_to_string(&crd).unwrap().replacen("name: Age", "name: Since", 1)).unwrap();
    let has_new_column =
        || kubectl(&["get", POLICY_CRD, "-o=jsonpath={..additionalPrinterColumns[*].name}"]).contains("Since");
    assert!(!has_new_column());
    restore.apply(&format!("{outside}/managed-lifecycle"), &[]);
    assert!(has_new_column());
}

#[test]
fn pods_outside_the_webhooks_selectors_are_left_alone_unless_they_require_a_policy() {
    let _restore = operator::upgrade(&[
        "--set-json",
        r#"webhook.namespaceSelector={"matchExpressions": [{"key": "unmanaged", "operator": "DoesNotExist"}]}"#,
        "--set",
        "webhook.objectSelector.matchLabels.app=inside",
    ]);
    let (ns, unmanaged) = (Namespace::new("narrowed"), Namespace::labelled("unmanaged", &[("unmanaged", "yes")]));
    for (ns, stamped) in [(&ns, &["inside", "requiring"][..]), (&unmanaged, &["requiring"])] {
        ns.apply(policy(5));
        let [inside, outside, mut requiring] =
            ["inside", "outside", "requiring"].map(|it| pod::fixture(it, it, "serve"));
        requiring["metadata"]["labels"]["managed-lifecycle.dev/requires-policy"] = "all".into();
        ns.apply_all([inside, outside, requiring]);
        let pods = ns.list("pods", "");
        let has_stamp =
            |pod: &&serde_json::Value| pod["metadata"]["annotations"]["managed-lifecycle.dev/policies"].is_string();
        assert_eq!(pods.iter().filter(has_stamp).map(|pod| &pod["metadata"]["name"]).collect::<Vec<_>>(), stamped);
        await_counts(ns, stamped.len(), 0);
    }
    let explained = e2e::plugin(&ns, &["explain", "outside"]).finish();
    assert!(
        explained.stdout.contains("outside") && !explained.stdout.to_lowercase().contains("stale"),
        "{explained:?}"
    );
}
