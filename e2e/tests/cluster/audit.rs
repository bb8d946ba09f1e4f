//! `kubectl lifecycle audit` on real Pods, by a user who has only the role `view`.

use e2e::{Namespace, eventually, kubectl, plugin};
use serde_json::{Value, json};

#[test]
fn a_viewer_sees_what_happened_and_what_could_not_be_read() {
    let ns = Namespace::new("audit");
    ns.apply_file("examples/fleet.yaml");
    ns.kubectl(&["create", "serviceaccount", "viewer"]);
    ns.kubectl(&[
        "create",
        "rolebinding",
        "viewer",
        "--clusterrole=view",
        &format!("--serviceaccount={}:viewer", ns.name),
    ]);
    let mut config: Value = kubectl(&["config", "view", "--minify", "--flatten", "-o", "json"]).parse().unwrap();
    config["users"][0]["user"] = json!({"token": ns.kubectl(&["create", "token", "viewer"]).trim()});
    let file = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&file, config.to_string()).unwrap();

    let named =
        |page: &Value, name: &str| page["workloads"].as_array().unwrap().iter().find(|it| it["name"] == name).cloned();
    let page = eventually("a kill by a probe, and a start", || {
        let page = plugin(&ns, &["audit", "-o", "json", "--kubeconfig", file.path().to_str().unwrap()]).succeed();
        let page: Value = page.parse().unwrap();
        let is_killed = named(&page, "search")?["problems"].to_string().contains("killed-while-starting");
        (is_killed && named(&page, "checkout")?["start"].is_object()).then_some(page)
    });
    let checkout = named(&page, "checkout").unwrap();
    let pod = &ns.list("pods", "app=checkout")[0];
    let took = e2e::seconds(&e2e::pod::condition(pod, "ContainersReady")["lastTransitionTime"])
        - e2e::seconds(&e2e::pod::status(pod, "checkout")["state"]["running"]["startedAt"]);
    assert!(checkout["start"]["seconds"] == took && checkout["start"]["budgetSeconds"] == 60, "{checkout}");
    assert_eq!(checkout["problems"], json!([]));
    assert_eq!([&page["totals"]["workloads"], &page["totals"]["byHarm"]["blocksDrains"]], [5, 1]);
    assert!(page["notRead"].to_string().contains("clustermanagedlifecycles"), "{}", page["notRead"]);
    assert!(!page.to_string().contains("correct-horse"));
}
