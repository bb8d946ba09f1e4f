//! `service` and `job` waits, and the record of completed Jobs.

use std::time::Duration;

use super::*;
use crate::controllers::gates::objects::Endpoints;

fn waiting_for(wait: &str) -> Shop {
    let mut shop = Shop::new(&format!("init: {{waitFor: [{wait}]}}"));
    shop.roll_out("web", "1", APP);
    shop
}

#[test]
fn a_migration_starts_only_after_the_waits() {
    let mut shop = Shop::new(&MIGRATE.replace("init: {", "init: {waitFor: [service: {name: db}], "));
    shop.roll_out("web", "1", APP);
    for (service, ready, expected) in
        [("db", false, "web-1: Waiting"), ("other", true, "web-1: Waiting"), ("db", true, "start web/migrate")]
    {
        shop.0.endpoints = vec![Endpoints { service: service.to_owned(), ready }];
        assert_eq!(shop.decide().summary(), expected);
    }
}

#[test]
fn the_next_pass_is_at_the_first_timeout() {
    let shop = waiting_for(
        "{service: {name: db}, timeoutSeconds: 30, onFailure: Continue}, {job: {name: seed}, timeoutSeconds: 10, onFailure: Continue}",
    );
    for (seconds, recheck, is_released) in [(4, Some(6), false), (10, Some(20), false), (30, None, true)] {
        let decision = shop.decide_after(seconds);
        assert_eq!((decision.recheck, !decision.release.is_empty()), (recheck.map(Duration::from_secs), is_released));
    }
}

#[test]
fn a_deleted_job_counts_by_how_it_was_last_seen() {
    for (in_memory, in_report, is_met) in
        [(None, false, false), (None, true, true), (Some(true), false, true), (Some(false), true, false)]
    {
        let mut shop = waiting_for("job: {name: seed}");
        shop.0.jobs.awaited.extend(in_memory.map(|is_complete| ("seed".to_owned(), is_complete)));
        shop.set_gates("other", &json!({"completedJobs": if in_report { vec!["seed"] } else { vec![] }}));
        let decision = shop.decide();
        assert_eq!((!decision.release.is_empty(), decision.passed_jobs.contains("seed")), (is_met, is_met));
    }
}

#[test]
fn an_awaited_job_is_kept_in_memory_until_every_report_has_it() {
    // The update has the number of reports to write, and whether to forget the Job.
    for (is_complete, recorded, has_gated_pod, update) in [
        (true, None, false, None),
        (true, Some(json!([])), true, Some((1, false))),
        (true, Some(json!([])), false, Some((1, true))),
        (true, Some(json!(["seed"])), false, Some((0, true))),
        (false, Some(json!(["seed"])), true, Some((1, true))),
    ] {
        let mut shop = waiting_for("job: {name: seed}");
        shop.0.pods.retain(|_| has_gated_pod);
        shop.0.jobs.awaited.insert("seed".to_owned(), is_complete);
        if let Some(jobs) = &recorded {
            shop.set_gates("web", &json!({"completedJobs": jobs}));
        }
        let decided = shop.decide().awaited.pop().map(|update| (update.reports.len(), update.then_forget));
        assert_eq!(decided, update, "{is_complete} {recorded:?} {has_gated_pod}");
    }
}

#[test]
fn an_endpoint_that_is_published_before_it_is_ready_does_not_count() {
    for (conditions, is_ready) in [
        ("{}", true),
        ("{ready: true, serving: true, terminating: false}", true),
        ("{ready: true, serving: false}", false),
        ("{ready: true, serving: true, terminating: true}", false),
    ] {
        let labels = json!({"kubernetes.io/service-name": "db"});
        let slice = json!({"metadata": {"labels": labels}, "endpoints": [{"conditions": yaml(conditions)}]});
        assert_eq!(Endpoints::of(&typed(slice)).unwrap().ready, is_ready, "{conditions}");
    }
}
