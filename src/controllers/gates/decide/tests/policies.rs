//! Pods that were admitted under other policies, or by another version of the operator.

use lifecycle_engine::base::digest;

use super::*;

#[test]
fn a_changed_policy_decides_on_its_pods_only_once_the_cache_is_known_to_be_current() {
    let behind = "the cache of policies is out of date";
    check(
        Shop::migrating,
        &[
            ("deleted", &|shop, _| shop.set_policies(&[]), "web-1: MigrationRemoved"),
            (
                "its step renamed",
                &|shop, _| shop.set_policies(&[("shop/db", &MIGRATE.replace("name: migrate", "name: m"))]),
                "start web/m",
            ),
            ("its step removed", &|shop, _| shop.set_policies(&[("shop/db", "{}")]), "web-1: MigrationRemoved"),
            ("invalid", &|shop, _| shop.set_policies(&[("shop/db", "priority: high")]), "web-1: PolicyInvalid"),
            (
                "not in the cache yet",
                &|shop, _| {
                    let live = shop.0.live.clone();
                    shop.set_policies(&[]);
                    shop.0.live = live;
                },
                behind,
            ),
            (
                "an older generation in the cache",
                &|shop, _| {
                    shop.set_policies(&[("shop/db", "{}")]);
                    shop.0.live.policy_version.values_mut().flatten().for_each(|version| version.generation += 1);
                },
                behind,
            ),
            ("in the cache, but not matched against yet", &|shop, _| shop.0.policies = Arc::default(), behind),
        ],
    );
}

#[test]
fn a_cluster_policy_is_not_given_up_on_old_namespace_labels() {
    let mut shop = Shop::new("{}");
    shop.set_policies(&[("fleet", MIGRATE)]);
    shop.roll_out("web", "1", APP);
    shop.set_policies(&[("fleet", &format!("{MIGRATE}\nnamespaceSelector: {{matchLabels: {{a: b}}}}"))]);
    assert_eq!(shop.decide().summary(), "web-1: MigrationRemoved");
    shop.0.live.namespace_labels.insert((), typed(json!({"a": "b"})));
    assert_eq!(shop.decide().summary(), "the cache of namespaces is out of date");
}

#[test]
fn no_pod_passes_a_wait_or_step_that_this_version_does_not_understand() {
    for init in ["waitFor: [{invented: {}, onFailure: Continue}]", "steps: [{name: a, image: b, runs: Daily}]"] {
        let mut shop = Shop::new(&format!("init: {{{init}}}"));
        shop.roll_out("web", "1", APP);
        assert_eq!(shop.decide_after(86_400).summary(), "web-1: PolicyNotUnderstood");
        shop.set_policies(&[("shop/db", "rules: {deny: [new-rule]}")]);
        assert_eq!(shop.decide().summary(), "release web-1");
    }
}

#[test]
fn what_an_older_version_skipped_is_done_at_the_gate_if_it_can_be() {
    for (list, entry, expected) in [
        ("waitFor", "service: {name: db}", "web-1: Waiting"),
        ("steps", "{name: migrate, from: app, command: [migrate], runs: OncePerRevision}", "start web/migrate"),
        ("waitFor", "httpGet: {host: db, port: 80}", "web-1: PolicyNotUnderstood"),
        ("steps", "{name: fetch, image: tool}", "web-1: PolicyNotUnderstood"),
    ] {
        let mut shop = Shop::new("init: {waitFor: [invented: {}]}");
        shop.roll_out("web", "1", APP);
        shop.0.pods[0].not_understood = vec![digest::of_json(yaml(entry))];
        shop.set_policies(&[("shop/db", &format!("init: {{{list}: [{entry}]}}"))]);
        assert_eq!(shop.decide().summary(), expected, "{entry}");
    }
}
