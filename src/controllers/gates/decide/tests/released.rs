//! A migration that the first release ran. `tests/released/v1` has its objects.

use super::*;

macro_rules! stored {
    ($name:literal) => {
        serde_json::from_str::<Value>(include_str!(concat!("../../../../../tests/released/v1/", $name, ".json")))
            .unwrap()
    };
}

#[test]
fn its_job_keeps_its_name_and_it_does_not_run_again() {
    let (job, replica_set, mut pod) = (stored!("job"), stored!("replica-set"), stored!("pod"));
    let mut shop = Shop::new("{}");
    shop.set_policies(&[("shop/web", &stored!("policy")["spec"].to_string())]);
    pod["spec"]["schedulingGates"] = json!([{"name": lifecycle_engine::base::names::GATE}]);
    shop.0.pods.extend(GatedPod::of(&typed(pod)));
    shop.0.endpoints.push(crate::controllers::gates::objects::Endpoints { service: "db".into(), ready: true });
    let deployment = json!({"metadata": replica_set["metadata"]["ownerReferences"][0], "spec": replica_set["spec"]});
    shop.0.live.workload.insert(Workload::new("Deployment", "web"), typed(deployment));
    shop.1.insert("web-74cbbdf97".into(), typed(replica_set));
    shop.0.leading_since = Timestamp::MAX;

    shop.0.live.report.insert("deployment-web".into(), typed(stored!("report")));
    assert_eq!(shop.decide().summary(), "release web-74cbbdf97-mklh4");

    shop.0.live.report.clear();
    shop.0.jobs.awaited.insert("seed".into(), true);
    let start = shop.decide().starts.into_values().flatten().next().unwrap();
    assert_eq!(JobView::of(&typed(job.clone())).migration.unwrap().run.revision, start.job.run.revision);
    for field in ["name", "labels", "ownerReferences"] {
        assert_eq!(start.manifest["metadata"][field], job["metadata"][field]);
    }
}
