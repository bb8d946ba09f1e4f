//! What an old ReplicaSet may do after a newer one has begun to migrate.

use lifecycle_engine::api::record::MigrationState::{Blocked, Failed, Running, Succeeded};

use super::*;

/// `web-1` has a gated Pod and has never migrated. Returns the Job of the newer `web-2`, whose Pod is left out.
fn overtaken() -> (Shop, MigrationJob) {
    let (mut shop, _) = Shop::migrating();
    let old = std::mem::take(&mut shop.0.pods);
    shop.roll_out("web", "2", "{name: app, image: 'app:2'}");
    let newer = shop.next_job();
    shop.0.pods = old;
    // So that only Pods ask for Jobs.
    shop.deployment("web").spec["paused"] = true.into();
    (shop, newer)
}

#[test]
fn the_pods_of_an_old_replica_set_follow_the_newer_migration() {
    let (runs, waits, starts) = ("start web/migrate", "web-1: Waiting", "release web-1, web: MigrationSuperseded");
    let error = || Some(failed("BackoffLimitExceeded"));
    // What happens by default, if the old ReplicaSet is serving, and if the Deployment has been rolled back to it.
    for (job, recorded, expected) in [
        (None, None, [runs, runs, runs]),
        (None, Some(Blocked), [runs, runs, runs]),
        (Some(JobState::Running), Some(Running), [waits, starts, waits]),
        (error(), Some(Failed), [waits, starts, runs]),
        (None, Some(Failed), [waits, starts, runs]),
        (None, Some(Running), [waits, starts, runs]),
        (None, Some(Succeeded), [starts, starts, starts]),
    ] {
        let changes: [fn(&mut Shop); 3] = [
            |_| (),
            |shop| shop.replica_set("web-1").status = json!({"readyReplicas": 1}),
            |shop| shop.make_wanted("web", "1"),
        ];
        let decided = changes.map(|change| {
            let (mut shop, newer) = overtaken();
            if let Some(state) = &job {
                shop.set_job(&newer, state.clone(), *state != JobState::Running);
            }
            if let Some(state) = recorded {
                shop.record(&newer, state);
            }
            change(&mut shop);
            shop.decide().summary()
        });
        assert_eq!(decided, expected, "{job:?} {recorded:?}");
    }
}

#[test]
fn a_newer_success_counts_after_its_replica_set_is_gone() {
    let (mut shop, newer) = overtaken();
    shop.record(&newer, Succeeded);
    shop.1.remove("web-2");
    assert_eq!(shop.decide().summary(), "release web-1, web: MigrationSuperseded");
}

#[test]
fn a_newer_replica_set_with_an_older_run_overtakes_nothing() {
    let (mut shop, _) = Shop::migrated();
    shop.roll_out("web", "2", "{name: app, image: 'app:2'}");
    shop.roll_out("web", "3", APP);
    assert_eq!(shop.decide().summary(), "release web-3, start web/migrate");
}

#[test]
fn of_two_that_have_not_begun_the_older_goes_first() {
    let (mut shop, older) = Shop::migrating();
    shop.roll_out("web", "2", "{name: app, image: 'app:2'}");
    shop.0.pods.reverse();
    assert_eq!(shop.next_job(), older);
}

#[test]
fn a_newer_replica_set_has_begun_with_its_first_step() {
    let mut shop =
        Shop::new(&MIGRATE.replace("}]}", "}, {name: seed, from: app, command: [seed], runs: OncePerRevision}]}"));
    shop.roll_out("web", "2", "{name: app, image: 'app:2'}");
    shop.record(&shop.next_job(), Succeeded);
    shop.roll_out("web", "1", APP);
    shop.make_wanted("web", "2");
    assert_eq!(shop.decide().summary(), "start web/seed, web: MigrationSuperseded, web-1: Waiting");
}

#[test]
fn a_newer_success_with_an_older_image_does_not_stand_for_this_migration() {
    for pruned in [&[][..], &["web-1"], &["web-3"], &["web-1", "web-3"]] {
        let (mut shop, _) = Shop::migrated();
        shop.0.pods.clear();
        shop.roll_out("web", "2", "{name: app, image: 'app:2'}");
        let gated = std::mem::take(&mut shop.0.pods);
        shop.roll_out("web", "3", "{name: app, image: 'app:1', env: [{name: DEBUG, value: '1'}]}");
        shop.record(&shop.next_job(), Succeeded);
        shop.0.pods = gated;
        assert_eq!(shop.decide().summary(), "web-2: Waiting");
        shop.make_wanted("web", "2");
        shop.1.retain(|name, _| !pruned.contains(&name.as_str()));
        assert_eq!(shop.decide().summary(), "start web/migrate", "without {pruned:?}");
    }
}

#[test]
fn the_pods_of_a_failed_revision_need_its_own_migration() {
    let decide = |change: fn(&mut Shop, &MigrationJob)| {
        let (mut shop, older) = Shop::migrating();
        shop.record(&older, Failed);
        let gated = std::mem::take(&mut shop.0.pods);
        shop.roll_out("web", "2", "{name: app, image: 'app:0'}");
        shop.record(&shop.next_job(), Succeeded);
        shop.0.pods = gated;
        shop.make_wanted("web", "1");
        change(&mut shop, &older);
        shop.decide().summary()
    };
    assert_eq!(decide(|shop, job| shop.set_job(job, failed("BackoffLimitExceeded"), true)), "web-1: MigrationFailed");
    assert_eq!(decide(|_, _| ()), "start web/migrate");
    let starts = "release web-1, web: MigrationSuperseded";
    assert_eq!(decide(|shop, _| shop.replica_set("web-1").status = json!({"readyReplicas": 1})), starts);
    assert_eq!(decide(|shop, _| shop.make_wanted("web", "2")), "web-1: Waiting");
}

/// `web-1` and then `web-2`, each with a gated Pod.
fn created_in_one_second() -> Shop {
    let (mut shop, _) = Shop::migrating();
    shop.roll_out("web", "2", "{name: app, image: 'app:2'}");
    shop.replica_set("web-2").metadata.creation_timestamp =
        shop.replica_set("web-1").metadata.creation_timestamp.clone();
    shop
}

#[test]
fn a_rollback_does_not_make_the_older_of_one_second_the_newer() {
    let mut shop = created_in_one_second();
    let older = shop.0.pods.remove(0);
    shop.record(&shop.next_job(), Succeeded);
    shop.0.pods = vec![older];
    for hash in ["1", "2", "1"] {
        shop.make_wanted("web", hash);
    }
    assert_eq!(shop.decide().summary(), "release web-1, web: MigrationSuperseded");
}

#[test]
fn a_rollback_does_not_let_the_newer_of_one_second_start_on_the_older_schema() {
    let mut shop = created_in_one_second();
    shop.make_wanted("web", "1");
    let newer = shop.0.pods.remove(1);
    shop.record(&shop.next_job(), Succeeded);
    shop.0.pods = vec![newer];
    assert_eq!(shop.decide().summary(), "start web/migrate");
}
