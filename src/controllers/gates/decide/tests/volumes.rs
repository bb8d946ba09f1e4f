//! A step runs again when the volumes that it mounts change, but never because of an upgrade.

use lifecycle_engine::api::record::MigrationState::{Running, Succeeded};

use super::*;

fn roll_out(shop: &mut Shop, hash: &str, volume: &str) {
    shop.0.pods.clear();
    shop.roll_out("web", hash, "{name: app, image: 'app:1', volumeMounts: [{name: sql, mountPath: /sql}]}");
    let volumes = format!("[{{name: sql, {volume}}}, {{name: unused, configMap: {{name: unused-{hash}}}}}]");
    shop.replica_set(&format!("web-{hash}")).spec["template"]["spec"]["volumes"] = yaml(&volumes);
}

const FIRST: &str = "configMap: {name: schema-1}";
const SECOND: &str = "configMap: {name: schema-2}";

/// With `web-1`, and its Job as the first release would have made it. The upgrade comes before any later ReplicaSet.
fn upgraded() -> (Shop, MigrationJob) {
    let mut shop = Shop::new(MIGRATE);
    roll_out(&mut shop, "1", FIRST);
    let mut job = shop.next_job();
    shop.0.leading_since = shop.replica_set("web-1").created();
    (job.run.volumes, job.run.contents, job.run.replica_set_created) = (None, None, None);
    (shop, job)
}

#[test]
fn new_scripts_get_a_job_of_another_name_and_the_same_revision() {
    let (mut shop, released) = upgraded();
    let first = shop.next_job();
    assert_eq!(first.name.clone(), released.name.clone());
    shop.record(&first, Succeeded);
    roll_out(&mut shop, "2", FIRST);
    assert_eq!(shop.decide().summary(), "release web-2");

    roll_out(&mut shop, "3", SECOND);
    let second = shop.next_job();
    assert!(second.run.revision == first.run.revision && second.name.clone() != first.name.clone());
    shop.record(&second, Running);
    assert_eq!(shop.next_job().name.clone(), second.name.clone(), "a retry must have the same name");
    shop.record(&second, Succeeded);
    assert_eq!(shop.decide().summary(), "release web-3");
    roll_out(&mut shop, "4", FIRST);
    assert_eq!(shop.decide().summary(), "release web-4");
}

#[test]
fn a_record_of_the_first_release_covers_the_volumes_from_before_the_upgrade() {
    let (mut shop, job) = upgraded();
    shop.record(&job, Succeeded);
    assert_eq!(shop.decide().summary(), "release web-1");
    roll_out(&mut shop, "2", FIRST);
    assert_eq!(shop.decide().summary(), "release web-2");
    roll_out(&mut shop, "3", SECOND);
    assert_ne!(shop.next_job().name.clone(), job.name.clone());

    shop.0.leading_since = shop.replica_set("web-3").created();
    assert_eq!(shop.decide().summary(), "release web-3");
}

#[test]
fn such_a_record_is_completed_so_that_a_later_leader_decides_the_same() {
    let (mut shop, job) = upgraded();
    shop.record(&job, Succeeded);
    shop.0.pods.clear();
    shop.settle();
    shop.0.leading_since = Timestamp::MAX;
    shop.set_job(&job, JobState::Complete, true);
    roll_out(&mut shop, "2", SECOND);
    assert_eq!(shop.decide().summary(), "start web/migrate");
    shop.1.remove("web-1");
    roll_out(&mut shop, "3", FIRST);
    assert_eq!(shop.decide().summary(), "release web-3");
}

#[test]
fn a_job_that_runs_during_the_upgrade_is_awaited_and_not_repeated() {
    let (mut shop, job) = upgraded();
    shop.set_job(&job, JobState::Running, false);
    shop.record(&job, Running);
    assert_eq!(shop.decide().summary(), "web-1: Migrating");
}

#[test]
fn a_success_is_the_first_entry_of_its_revision_which_is_all_that_the_first_release_reads() {
    let (mut shop, _) = upgraded();
    shop.record(&shop.next_job(), MigrationState::Failed);
    roll_out(&mut shop, "2", SECOND);
    shop.record(&shop.next_job(), Succeeded);
    assert_eq!(shop.stored(&Workload::new("Deployment", "web")).runs().migrations[0].state, Succeeded);
}

#[test]
fn scripts_that_an_init_container_copies_into_an_empty_volume_count() {
    let mut shop = Shop::new(MIGRATE);
    for (hash, image, expected) in
        [("1", "sql:1", "start web/migrate"), ("2", "sql:1", "release web-2"), ("3", "sql:2", "start web/migrate")]
    {
        roll_out(&mut shop, hash, "emptyDir: {}");
        let copy = json!([{"name": "copy", "image": image, "volumeMounts": [{"name": "sql", "mountPath": "/out"}]}]);
        shop.replica_set(&format!("web-{hash}")).spec["template"]["spec"]["initContainers"] = copy;
        assert_eq!(shop.decide().summary(), expected);
        if hash == "1" {
            shop.record(&shop.next_job(), Succeeded);
        }
    }
}
