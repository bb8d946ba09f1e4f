//! The agent as an image volume.

use super::*;
use crate::{
    base::names::{AGENT_IMAGE_VOLUME, AGENT_VOLUME},
    mutate::{PodEnvironment, Request, migration_pod},
};

const DRAIN: &str = "containers: [{preStop: {steps: [drain: {}]}}]";

fn cluster(policy: &str) -> Cluster {
    let mut cluster = Cluster::new(&[("shop/p", policy)]);
    cluster.settings.image_volume = true;
    cluster
}

fn app() -> Value {
    yaml("spec: {containers: [{name: app, image: app}]}")
}

fn volumes(pod: &Value) -> Vec<&str> {
    pod::items(&pod["spec"]["volumes"]).iter().map(pod::name).collect()
}

#[test]
fn only_waits_need_an_init_container_and_it_installs_nothing() {
    let hooked = run(&cluster(DRAIN), &app());
    assert_eq!(hooked.init_order(), "");
    assert_eq!(volumes(&hooked.pod), [AGENT_VOLUME, AGENT_IMAGE_VOLUME]);
    let mount = yaml("{name: managed-lifecycle-agent, mountPath: /.managed-lifecycle/bin, readOnly: true}");
    assert_eq!(hooked.container("app")["volumeMounts"][0], mount);
    let safe_to_evict = "cluster-autoscaler.kubernetes.io/safe-to-evict-local-volumes";
    assert_eq!(pod::annotation(&hooked.pod, safe_to_evict), Some(AGENT_VOLUME));

    let waits = "init: {waitFor: [dns: {name: db}]}";
    let both = run(&cluster(&format!("{DRAIN}\n{waits}")), &app());
    assert_eq!(both.init_order(), "lifecycle-agent");
    assert!(!both.container("lifecycle-agent").to_string().contains(r#"\"install\":true"#));
    assert_eq!(volumes(&run(&cluster(waits), &app()).pod), [AGENT_VOLUME]);
}

#[test]
fn a_pod_that_could_be_rejected_or_not_start_gets_the_init_container() {
    let mut old = cluster(DRAIN);
    old.environment.minor_version = Some(32);
    assert_eq!(run(&old, &app()).init_order(), "lifecycle-agent");
    for pod in [
        "spec: {runtimeClassName: gvisor, containers: [name: app]}",
        "{metadata: {annotations: {openshift.io/scc: restricted}}, spec: {containers: [name: app]}}",
        "spec: {volumes: [name: managed-lifecycle-agent], containers: [
            {name: app, volumeMounts: [{name: managed-lifecycle-agent, mountPath: /own}]}]}",
    ] {
        let (own, mutated) = (yaml(pod), cluster(DRAIN).decide(&yaml(pod)).mutated.unwrap());
        assert_eq!(volumes(&mutated), [volumes(&own), vec![AGENT_VOLUME]].concat(), "{pod}");
        assert_eq!(pod::init_containers(&mutated).len(), 1, "{pod}");
    }
}

#[test]
fn a_restored_pod_gets_the_agent_as_this_installation_delivers_it() {
    let [by_container, by_volume] = [Cluster::new(&[("shop/p", DRAIN)]), cluster(DRAIN)];
    for (before, now) in [(&by_container, &by_volume), (&by_volume, &by_container)] {
        assert_eq!(run(now, &run(before, &app()).pod).pod["spec"], run(now, &app()).pod["spec"]);
    }
}

#[test]
fn a_migrations_job_has_the_volume_if_the_agent_runs_its_step() {
    let step = "{name: migrate, from: app, command: [x], runs: OncePerRevision}";
    for hooks in [DRAIN, ""] {
        let cluster = cluster(&format!("init: {{steps: [{step}]}}\n{hooks}"));
        let matched = cluster.decide(&app()).matched;
        let request = Request {
            policy: &matched.merged(),
            stamp: &matched.stamp(),
            kind: cluster.kind,
            learned: &cluster.learned,
            settings: &cluster.settings,
        };
        let job = migration_pod(&app(), request.policy.steps[0], request, PodEnvironment::default()).unwrap();
        assert_eq!(volumes(&job.template), [AGENT_VOLUME, AGENT_IMAGE_VOLUME]);
        assert!(pod::init_containers(&job.template).is_empty());
    }
}
