//! The engine as a whole. Every example also checks that mutating its result changes nothing.

mod agent_probes;
mod boost;
mod busy;
mod checks;
mod costs;
mod hooks;
mod image_volume;
mod init;
mod mark_stopping;
mod neighbours;
mod newer_kubernetes;
mod private_image;
mod probes;
mod properties;
mod relay;
mod rendered;
mod step_options;

use lifecycle_plan::HookPlan;
use serde_json::{Value, json};

use crate::{
    k8s::pod,
    testing::{Cluster, yaml},
};

struct Outcome {
    pod: Value,
    notes: String,
}

fn stripped(pod: &Value) -> Value {
    let mut pod = pod.clone();
    pod["metadata"]["annotations"] = json!({});
    pod
}

fn run(cluster: &Cluster, pod: &Value) -> Outcome {
    let decision = cluster.decide(pod);
    let pod = decision.mutated.unwrap();
    for (kind, text) in crate::stored::notes::read(&pod) {
        assert!(
            decision.notes.iter().all(|note| note.message != text || note.kind == kind),
            "read back as {kind:?}: {text}"
        );
    }
    assert_eq!(cluster.decide(&stripped(&pod)).mutated.unwrap()["spec"], pod["spec"], "a second pass changed the Pod");
    Outcome { pod, notes: decision.notes.iter().map(ToString::to_string).collect::<Vec<_>>().join("\n") }
}

/// One policy's spec on one Pod's spec.
fn apply(policy: &str, spec: &str) -> Outcome {
    run(&Cluster::new(&[("shop/p", policy)]), &json!({"spec": yaml(spec)}))
}

impl Outcome {
    fn container(&self, name: &str) -> &Value {
        pod::all_containers(&self.pod).find(|container| pod::name(container) == name).unwrap()
    }

    fn hook(&self, container: &str, hook: &str) -> &Value {
        &self.container(container)["lifecycle"][hook]
    }

    fn plan(&self, container: &str, hook: &str) -> HookPlan {
        pod::agent_plan(self.hook(container, hook)).unwrap().unwrap()
    }

    fn step_names(&self, container: &str, hook: &str) -> Vec<String> {
        self.plan(container, hook).steps.into_iter().map(|step| step.name).collect()
    }

    fn grace(&self) -> u32 {
        pod::grace_seconds(&self.pod)
    }

    fn init_order(&self) -> String {
        pod::init_containers(&self.pod).iter().map(pod::name).collect::<Vec<_>>().join(" ")
    }

    #[track_caller]
    fn assert_noted(&self, text: &str) {
        assert!(self.notes.contains(text), "{text:?} is not among the notes: {}", self.notes);
    }
}
