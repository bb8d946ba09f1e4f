//! The features that a seed uses, and what users do with them.

use std::time::Duration;

use axum::{Router, body::Body};
use http_body_util::BodyExt;
use lifecycle_engine::base::names;
use serde_json::{Value, json};
use tokio::{
    task::JoinSet,
    time::{Instant, sleep},
};
use tower::ServiceExt;

use super::{
    api, busy,
    kubelet::CRASHING_SIDECAR,
    releases::{self, deploy},
    replica::{EVICTION_PATH, INSTALLATION, Replicas},
    store::{NAMESPACE, is_deleted, name, now},
    world::{Shared, World},
};
use crate::testing::yaml;

#[derive(Clone, Copy, Debug, PartialEq)]
enum Feature {
    Migrations,
    Releases,
    Waits,
    Boosts,
    Waves,
    Evictions,
    Rollouts,
    Sidecars,
    Narrowing,
    Busy,
}

/// Each with its number of replicas.
type Deployments = &'static [(&'static str, u32)];

impl Feature {
    /// Each with its policy.
    const ALL: [(Self, &str, Deployments); 10] = [
        (
            Self::Migrations,
            "init: {steps: [{name: migrate, from: app, command: [migrate], runs: OncePerRevision}]}",
            &[("orders", 1), ("billing", 1)],
        ),
        (
            Self::Releases,
            "{init: {steps: [{name: migrate, from: app, command: [a], runs: OncePerRevision, release: {deployment: web}}]},
              rollout: {after: [{name: contract, from: app, command: [b]}]}}",
            &[("web", 1), ("worker", 1)],
        ),
        (Self::Waits, "init: {waitFor: [{service: {name: db}, timeoutSeconds: 3600}]}", &[("waiting", 1)]),
        (Self::Boosts, "containers: [{startupBoost: {cpuLimit: '2', extraSeconds: 3}}]", &[("boosted", 2)]),
        (Self::Waves, "containers: [{probes: {restarts: {maxConcurrent: 1}}}]", &[("probed", 3)]),
        (Self::Evictions, "termination: {eviction: ReplaceFirst}", &[("evicted", 1)]),
        (
            Self::Rollouts,
            "{rollout: {mode: Automatic}, termination: {shutdownSeconds: 40}}",
            &[("stale", 1), ("staler", 1)],
        ),
        (Self::Sidecars, "{}", &[]),
        (Self::Narrowing, "{}", &[]),
        (Self::Busy, busy::POLICY, &[("encoder", 3)]),
    ];

    fn name(self) -> String {
        format!("{self:?}").to_lowercase()
    }

    fn policy(self) -> Value {
        let mut spec = yaml(Self::ALL.into_iter().find(|it| it.0 == self).unwrap().1);
        spec["selector"] = json!({"matchLabels": {"feature": self.name()}});
        json!({"metadata": {"name": self.name()}, "spec": spec})
    }
}

pub struct Users {
    world: Shared,
    features: Vec<Feature>,
    /// More Deployments with a migration, which all release at once.
    crowd: Vec<String>,
    evictors: JoinSet<()>,
}

impl Users {
    pub fn new(shared: &Shared, is_crowded: bool) -> Self {
        let mut world = shared.lock();
        world.create(
            "namespaces",
            json!({"metadata": {"name": NAMESPACE, "labels": {names::NAMESPACE_NAME: NAMESPACE}}}),
        );
        releases::install_bindings(&mut world);
        let mut chosen = Feature::ALL;
        world.random.shuffle(&mut chosen);
        let chosen = if is_crowded { &Feature::ALL[..2] } else { &chosen[..world.random.usize(1..4)] };
        let crowd: Vec<_> = (0..if is_crowded { 46 } else { 0 }).map(|number| format!("app{number}")).collect();
        for app in &crowd {
            world.create("deployments", deployment(Feature::Migrations, app, 1));
        }
        for (feature, _, deployments) in chosen {
            world.create("managedlifecycles", feature.policy());
            for (app, replicas) in *deployments {
                world.create("deployments", deployment(*feature, app, *replicas));
            }
            match feature {
                Feature::Narrowing => world.create("mutatingwebhookconfigurations", webhook_configuration()),
                // Any time can stand there, from a wrong clock or from a manifest.
                Feature::Rollouts if world.chance(0.3) => {
                    let annotations = json!({"kubectl.kubernetes.io/restartedAt": "2040-01-01T00:00:00Z"});
                    world.edit(
                        "deployments",
                        "stale",
                        &json!({"spec": {"template": {"metadata": {"annotations": annotations}}}}),
                    );
                }
                _ => {}
            }
        }
        Self {
            world: shared.clone(),
            features: chosen.iter().map(|it| it.0).collect(),
            crowd,
            evictors: JoinSet::new(),
        }
    }

    pub fn narrows(&self) -> bool {
        self.features.contains(&Feature::Narrowing)
    }

    pub fn act(&mut self, replicas: &Replicas) {
        let (webhook, mut world) = (replicas.any_webhook(), self.world.lock());
        if let Some(app) = world.random.choice(&self.crowd).filter(|_| world.chance(0.5)) {
            releases::disturb(&mut world, app, &Feature::Migrations.policy());
        }
        // Other controllers write to Pods too, which outdates the writes that are on their way.
        if self.features.contains(&Feature::Evictions) && world.chance(0.3) {
            let (pods, mark) = (world.store.pods_of("evicted"), world.store.version.to_string());
            if let Some(pod) = world.random.choice(&pods) {
                world.edit("pods", name(pod), &json!({"metadata": {"annotations": {"example.com/seen": mark}}}));
            }
        }
        for feature in &self.features {
            if !world.chance(0.1) {
                continue;
            }
            let (_, _, deployments) = Feature::ALL.into_iter().find(|it| it.0 == *feature).unwrap();
            let app = world.random.choice(deployments).map_or("", |it| it.0);
            let pods = world.store.pods_of(app);
            let pod = world.random.choice(&pods).map(|pod| name(pod).to_owned()).unwrap_or_default();
            match feature {
                Feature::Migrations => releases::disturb(&mut world, app, &feature.policy()),
                Feature::Releases => releases::deploy_one_of(&mut world, ["web", "worker"], false),
                Feature::Boosts => deploy(&mut world, app),
                Feature::Waits if world.chance(0.3) => start_database(&mut world),
                Feature::Waves => world.truth.broken.extend(pods.iter().map(|pod| name(pod).to_owned())),
                Feature::Evictions => {
                    if world.chance(0.2) {
                        world.truth.budget_blocks_until = Some(Instant::now() + world.delay(5..70));
                    }
                    if let Some(webhook) = webhook.clone() {
                        self.evictors.spawn(evict(self.world.clone(), webhook, pod));
                    }
                }
                Feature::Busy => {
                    busy::disturb(&mut world, app);
                    if let Some(webhook) = webhook.clone().filter(|_| world.chance(0.4)) {
                        self.evictors.spawn(evict(self.world.clone(), webhook, pod));
                    }
                }
                Feature::Rollouts if world.chance(0.4) => {
                    world.truth.policy_edits += 1;
                    let termination = json!({"shutdownSeconds": 40 + world.truth.policy_edits});
                    world.edit("managedlifecycles", &feature.name(), &json!({"spec": {"termination": termination}}));
                }
                Feature::Sidecars => {
                    let name = format!("task-{}", world.store.version);
                    world.create(
                        "pods",
                        json!({
                            "metadata": {"name": name, "annotations": {names::SIDECARS: CRASHING_SIDECAR}},
                            "spec": {"restartPolicy": "Never", "initContainers": [{"name": CRASHING_SIDECAR}]},
                            "status": {"phase": "Pending"},
                        }),
                    );
                }
                // As `helm upgrade --force` does.
                Feature::Narrowing => {
                    world.edit("mutatingwebhookconfigurations", INSTALLATION, &webhook_configuration());
                }
                Feature::Waits | Feature::Rollouts => {}
            }
        }
    }

    /// After this, only a failed or deleted migration holds a Pod back. Some users delete every policy, with all its work half done.
    pub fn finish(&mut self) {
        self.evictors.abort_all();
        let mut world = self.world.lock();
        start_database(&mut world);
        if self.features.contains(&Feature::Releases) {
            releases::deploy_one_of(&mut world, ["web", "worker"], true);
        }
        if self.features.contains(&Feature::Migrations) && world.store.get("managedlifecycles", "migrations").is_none()
        {
            world.create("managedlifecycles", Feature::Migrations.policy());
        }
        if world.chance(0.7) {
            releases::retry_failed_jobs(&mut world);
        }
        if world.chance(0.25) && self.crowd.is_empty() {
            self.features.iter().for_each(|it| _ = world.put("cluster", "managedlifecycles", &it.name(), None));
        }
    }
}

fn deployment(feature: Feature, app: &str, replicas: u32) -> Value {
    let container = json!({
        "name": "app",
        "image": format!("{}:1", app.replace("worker", "web")),
        "resources": {"requests": {"cpu": "100m"}, "limits": {"cpu": "200m"}},
        "livenessProbe": {"tcpSocket": {"port": 80}, "periodSeconds": 1},
    });
    json!({
        "apiVersion": "apps/v1",
        "kind": "Deployment",
        "metadata": {"name": app},
        "spec": {
            "replicas": replicas,
            "selector": {"matchLabels": {"app": app}},
            "strategy": {"rollingUpdate": {"maxSurge": "100%", "maxUnavailable": 0}},
            "template": {"metadata": {"labels": {"app": app, "feature": feature.name()}}, "spec": {"containers": [container]}},
        },
    })
}

fn webhook_configuration() -> Value {
    let entry = |name, rules| json!({"name": name, "admissionReviewVersions": ["v1"], "sideEffects": "None", "clientConfig": {}, "rules": rules});
    let webhooks = [
        entry("pods.managed-lifecycle.dev", json!([{"resources": ["pods"]}])),
        entry("pods-1.managed-lifecycle.dev", json!([])),
    ];
    json!({"metadata": {"name": INSTALLATION}, "webhooks": webhooks})
}

fn start_database(world: &mut World) {
    if world.store.get("endpointslices", "db").is_none() {
        let metadata = json!({"name": "db", "labels": {"kubernetes.io/service-name": "db"}});
        world.create("endpointslices", json!({"metadata": metadata, "endpoints": [{"conditions": {"ready": true}}]}));
    }
}

/// Tries again and again, as `kubectl drain` does.
async fn evict(world: Shared, webhook: Router, pod: String) {
    while world.lock().store.get("pods", &pod).is_some_and(|pod| !is_deleted(&pod)) {
        let review = json!({"request": {"namespace": NAMESPACE, "name": pod}}).to_string();
        let asked = crate::runtime::clock::moment();
        let answer =
            webhook.clone().oneshot(hyper::Request::post(EVICTION_PATH).body(Body::from(review)).unwrap()).await;
        let answer = answer.unwrap().into_body().collect().await.unwrap().to_bytes();
        let response = serde_json::from_slice::<Value>(&answer).unwrap()["response"].take();
        {
            let mut world = world.lock();
            let Some(stored) = world.store.get("pods", &pod) else { return };
            if response["status"]["message"].as_str().is_some_and(|text| text.contains("is busy")) {
                world.check(busy::held(&stored, asked));
            } else if response["allowed"] == true && api::may_evict(&world, &stored) {
                world.edit("pods", &pod, &json!({"metadata": {"deletionTimestamp": now()}}));
            }
        }
        sleep(Duration::from_secs(5)).await;
    }
}
