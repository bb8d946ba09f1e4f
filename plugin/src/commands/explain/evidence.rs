//! Why a Job or a Pod has failed, for another command to show.

use serde::Serialize;
use serde_json::Value;

use super::{log, migration, phase, scheduling::Node};
use crate::{
    cluster::Cluster,
    manifest,
    observed::{self, Observed},
};

/// A pipeline's log has more room than a screen, and is read after the Pod has gone.
const LINES: usize = 30;

/// What cannot be read is left out.
#[derive(Default, Serialize)]
pub struct Evidence {
    #[serde(skip_serializing_if = "Option::is_none")]
    job: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub pod: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub container: Option<String>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub causes: Vec<String>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub log: Vec<String>,
}

impl Evidence {
    pub async fn of_job(cluster: &Cluster, name: &str) -> Self {
        let mut evidence = Self { job: Some(name.to_owned()), ..Self::default() };
        if let Some(pod) = migration::newest_pod(cluster, name).await {
            evidence.pod = Some(manifest::name(&pod).to_owned());
            if let Some(container) = migration::current_container(&pod) {
                let waiting = observed::status_of(&pod).container(container).and_then(|it| it.state.waiting.clone());
                evidence.causes.extend(waiting.map(|it| it.message).filter(|message| !message.is_empty()));
                evidence.read_log(cluster, container, false).await;
            }
        }
        evidence
    }

    pub async fn of_pod(cluster: &Cluster, pod: Value) -> Self {
        let events = cluster.events_of(&pod).await.ok().flatten().unwrap_or_default();
        let observed = Observed::new(pod, &events, observed::now());
        let diagnosis = phase::diagnose(&observed, &Node::NotLoaded);
        let causes = [diagnosis.cause].into_iter().chain(diagnosis.details).collect();
        let mut evidence = Self { pod: Some(observed.name().to_owned()), causes, ..Self::default() };
        if let Some(log) = diagnosis.log {
            evidence.read_log(cluster, &log.container, log.previous).await;
        }
        evidence
    }

    async fn read_log(&mut self, cluster: &Cluster, container: &str, previous: bool) {
        let pod = self.pod.as_deref().unwrap_or_default();
        let text = cluster.log_tail(pod, container, previous, log::READ_LINES.into()).await.unwrap_or_default();
        let lines: Vec<_> = text.lines().collect();
        self.log = lines[lines.len().saturating_sub(LINES)..].iter().map(ToString::to_string).collect();
        self.container = Some(container.to_owned());
    }
}
