//! The guard, with which the API server refuses unmigrated Pods while the operator is down.

use lifecycle_engine::api::record::MigrationState::{Running, Succeeded};

use super::*;
use crate::controllers::gates::objects::Guard;

/// Makes the decision's write, and returns the guard's spec. `None` if there is no guard.
fn keep(shop: &mut Shop) -> Option<Value> {
    let guard = shop.0.guard.get_or_insert_default().clone();
    if let Some(write) = shop.decide().writes.pop() {
        let mut object = write.body().cloned().unwrap_or_default();
        let stored = Guard {
            version: Some("1".to_owned()),
            owners: serde_json::from_value(object["metadata"]["ownerReferences"].take()).unwrap_or_default(),
            spec: serde_json::from_value(object["spec"].take()).unwrap_or(guard.spec),
        };
        shop.0.guard = Some(if write.body().is_none() { Guard::default() } else { stored });
        assert_eq!(shop.decide().writes, [], "one write must be enough");
    }
    shop.0.guard.as_ref().filter(|guard| guard.version.is_some()).map(|guard| json!(guard.spec))
}

fn revisions(shop: &mut Shop) -> Value {
    keep(shop).unwrap()["workloads"][0]["revisions"].clone()
}

#[test]
fn a_guard_has_the_policys_selector_and_lasts_as_long_as_its_migration() {
    let selector = "selector: {matchLabels: {app: web}, matchExpressions: [{key: test, operator: DoesNotExist}]}";
    let mut shop = Shop::new(&format!("{MIGRATE}\n{selector}\nkinds: [Deployment]"));
    let labels = "[{key: app, values: [web], negated: false}, {key: test, values: [], negated: true}]";
    let rule = format!("{{policy: shop/db, labels: {labels}, kinds: [Deployment], container: app}}");
    assert_eq!(keep(&mut shop), Some(json!({"rules": [yaml(&rule)], "workloads": []})));
    for policy in
        [("shop/db", "{}"), ("shop/db", &format!("{MIGRATE}\nmode: Audit")), ("other/db", MIGRATE), ("fleet", MIGRATE)]
    {
        shop.set_policies(&[policy]);
        assert_eq!(keep(&mut shop), None, "{policy:?}");
    }
}

#[test]
fn a_revision_is_listed_once_it_has_migrated_or_if_it_served_before_the_step() {
    let mut shop = Shop::new(MIGRATE);
    shop.roll_out("web", "1", APP);
    shop.0.pods.clear();
    shop.serve("web", "1", false);
    assert_eq!(revisions(&mut shop), json!(["1"]));

    // Its first Pod was too early for the step.
    shop.roll_out("web", "3590", "{name: app, image: 'app:2'}");
    shop.serve("web", "3590", false);
    let job = shop.next_job();
    shop.record(&job, Running);
    assert_eq!(revisions(&mut shop), json!(["1"]));
    shop.record(&job, Succeeded);
    assert_eq!(revisions(&mut shop), json!(["1", "3590"]));

    (shop.0.rosters, shop.0.surveys, shop.0.pods) = Default::default();
    assert_eq!(revisions(&mut shop), Value::Null, "the workload is gone");
}

#[test]
fn a_workload_is_delisted_when_it_loses_a_revision_and_not_when_it_gains_one() {
    let guard =
        |workloads: &str| Guard { spec: typed(json!({"rules": [], "workloads": yaml(workloads)})), ..Guard::default() };
    let before = guard("[{workload: Deployment/web, revisions: [a, b]}]");
    let web = vec![Workload::new("Deployment", "web")];
    for (later, expected) in [
        ("[{workload: Deployment/web, revisions: [a, b, c]}]", Vec::new()),
        ("[{workload: Deployment/web, revisions: [a, c]}]", web.clone()),
        ("[{workload: Deployment/api, revisions: [a, b]}]", web),
    ] {
        assert_eq!(before.delisted_in(&guard(later)), expected, "{later}");
    }
}
