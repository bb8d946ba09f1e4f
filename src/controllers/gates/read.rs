//! Answers the decision's queries from the API server.

use k8s_openapi::{
    NamespaceResourceScope,
    api::{
        apps::v1::{DaemonSet, Deployment, ReplicaSet, StatefulSet},
        core::v1::{Event, Namespace, Service, ServiceAccount},
        networking::v1::NetworkPolicy,
    },
    apimachinery::pkg::apis::meta::v1::LabelSelector,
};
use kube::{
    Api, Resource, ResourceExt,
    api::ListParams,
    core::{Selector, SelectorExt},
};
use lifecycle_engine::k8s::{
    pod::{Labels, items},
    workload::Workload,
};
use serde::Deserialize;
use serde_json::{Value, json};

use super::{
    jobs::{LOCK_LABEL, lock_set},
    live::{Live, LockUsers, Query},
    objects::{JobView, Object},
    record::{RecordObject, Report, StoredRecord},
};
use crate::{
    cluster::{
        Pod, PolicyVersion,
        objects::{ControllerRevision, Job},
        raw::Raw,
        watch::{get, list},
    },
    controllers::context::Context,
};

const NOT_ENDED: &str = "status.phase!=Succeeded,status.phase!=Failed";

pub struct Reader<'a> {
    pub context: &'a Context,
    pub namespace: &'a str,
}

impl Reader<'_> {
    fn api<K: Resource<Scope = NamespaceResourceScope, DynamicType = ()>>(&self) -> Api<K> {
        self.context.api(self.namespace)
    }

    pub async fn read(&self, query: Query) -> anyhow::Result<Live> {
        let (mut live, all) = (Live::default(), ListParams::default());
        macro_rules! answer {
            ($field:ident[$key:expr] = $answer:expr) => {{
                let answer = $answer;
                live.$field.insert($key, answer);
            }};
        }
        match query {
            Query::NamespaceLabels(()) => {
                let found = get(Api::<Raw<Namespace>>::all(self.context.client.clone()), self.namespace).await?;
                answer!(namespace_labels[()] = found.and_then(|found| found.metadata.labels).unwrap_or_default());
            }
            Query::PolicyVersion(id) => {
                answer!(policy_version[id] = PolicyVersion::read(&self.context.client, &id).await?);
            }
            Query::Service(name) => {
                answer!(service[name] = get(self.api::<Service>(), &name).await?.and_then(|it| it.spec));
            }
            Query::AllServices(()) => answer!(all_services[()] = list(self.api::<Raw<Service>>(), all, object).await?),
            Query::Workload(key) => answer!(workload[key] = self.workload(&key).await?),
            Query::ReplicaSets(by) => {
                answer!(replica_sets[by] = list(self.api::<Raw<ReplicaSet>>(), all.labels(&by), object).await?);
            }
            Query::ControllerRevisions(by) => {
                answer!(
                    controller_revisions[by] = list(self.api::<ControllerRevision>(), all.labels(&by), object).await?
                );
            }
            Query::Pods(by) => answer!(pods[by] = list(self.api(), all.labels(&by).fields(NOT_ENDED), Some).await?),
            Query::Record(name) => {
                let found = get(self.api::<RecordObject>(), &name).await?;
                self.count_if_unreadable(&name, found.as_ref().map(|it| &it.spec));
                answer!(record[name] = found);
            }
            Query::Report(name) => {
                let found = get(self.api::<Report>(), &name).await?;
                self.count_if_unreadable(&name, found.as_ref().map(Report::gates).as_ref());
                answer!(report[name] = found);
            }
            Query::AllReports(()) => answer!(all_reports[()] = list(self.api(), all, Some).await?),
            Query::LockUsers(lock) => answer!(lock_users[lock] = self.lock_users(&lock).await?),
            Query::JobRefusal(uid) => answer!(job_refusal[uid] = self.job_refusal(&uid).await?),
            Query::JobPods(uid) => {
                let own = all.labels(&format!("batch.kubernetes.io/controller-uid={uid}"));
                answer!(job_pods[uid] = list(self.api(), own, Some).await?);
            }
            Query::NetworkSelectors(()) => {
                let (api, labels) =
                    (Api::all(self.context.client.clone()), self.context.caches.namespace_labels(self.namespace));
                let each = list(api, all, |policy| Some(pod_selectors(&policy, self.namespace, &labels))).await?;
                answer!(network_selectors[()] = each.concat());
            }
            Query::PullSecrets(name) => {
                let secrets = get(self.api::<ServiceAccount>(), &name).await?.and_then(|it| it.image_pull_secrets);
                answer!(pull_secrets[name] = secrets.iter().flatten().map(|secret| json!(secret)).collect());
            }
        }
        Ok(live)
    }

    fn count_if_unreadable(&self, name: &str, record: Option<&StoredRecord>) {
        if record.is_some_and(|record| !record.is_readable()) {
            self.context.metrics.unreadable_reports.inc();
            tracing::warn!(
                namespace = self.namespace,
                name,
                "cannot read some migration records; they are kept unchanged"
            );
        }
    }

    async fn workload(&self, Workload { kind, name }: &Workload) -> anyhow::Result<Option<Object>> {
        Ok(match kind.as_str() {
            "Deployment" => get(self.api::<Raw<Deployment>>(), name).await?.map(Object::from),
            "StatefulSet" => get(self.api::<Raw<StatefulSet>>(), name).await?.map(Object::from),
            "DaemonSet" => get(self.api::<Raw<DaemonSet>>(), name).await?.map(Object::from),
            _ => get(self.api::<Raw<ReplicaSet>>(), name).await?.map(Object::from),
        })
    }

    async fn lock_users(&self, lock: &str) -> anyhow::Result<LockUsers> {
        let same_lock = ListParams::default().labels(&format!("{LOCK_LABEL}={lock}"));
        let jobs = list(self.api::<Job>(), same_lock.clone(), Some).await?;
        let all: std::collections::BTreeSet<_> = jobs.iter().map(ResourceExt::name_any).collect();
        self.context.writer.listed_exclusive(&lock_set(self.namespace, lock), |name| all.contains(name));
        let pods = list(self.api::<Pod>(), same_lock.fields(NOT_ENDED), Some).await?;
        let job_of = |pod: &Pod| pod.labels().get("job-name").cloned().unwrap_or_else(|| pod.name_any());
        Ok(LockUsers {
            all,
            unfinished: jobs.iter().filter(|job| !JobView::of(job).is_finished()).map(ResourceExt::name_any).collect(),
            with_running_pod: pods.iter().map(job_of).collect(),
        })
    }

    /// The Job controller says only in an Event why it can't create a Pod.
    async fn job_refusal(&self, uid: &str) -> anyhow::Result<Option<String>> {
        let failures = ListParams::default().fields(&format!("involvedObject.uid={uid},reason=FailedCreate"));
        let events = list(self.api::<Event>(), failures, Some).await?;
        // Each attempt names another Pod. Using the first keeps the message the same.
        Ok(events.into_iter().min_by_key(|event| event.metadata.creation_timestamp.clone()).and_then(|it| it.message))
    }
}

#[expect(clippy::unnecessary_wraps, reason = "it is what `list` keeps of each object")]
fn object(stored: impl Into<Object>) -> Option<Object> {
    Some(stored.into())
}

/// Those of a NetworkPolicy's Pod selectors that apply to the Pods of a namespace.
fn pod_selectors(policy: &Raw<NetworkPolicy>, namespace: &str, labels: &Labels) -> Vec<Selector> {
    let selector = |it: &Value| Selector::try_from(LabelSelector::deserialize(it).ok()?).ok();
    let (spec, is_local) = (&policy.spec, policy.metadata.namespace.as_deref() == Some(namespace));
    let peers = [("ingress", "from"), ("egress", "to")]
        .map(|(rules, peers)| items(&spec[rules]).iter().flat_map(move |it| items(&it[peers])));
    let applies = |peer: &&Value| selector(&peer["namespaceSelector"]).map_or(is_local, |it| it.matches(labels));
    let holders = peers.into_iter().flatten().filter(applies).chain(is_local.then_some(spec));
    holders.filter_map(|it| selector(&it["podSelector"])).collect()
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::testing::yaml;

    #[test]
    fn a_network_policy_of_another_namespace_counts_only_where_it_names_this_one() {
        let found = |namespace: &str| {
            let policy = yaml(&format!(
                "{{metadata: {{namespace: {namespace}}}, spec: {{podSelector: {{matchLabels: {{a: own}}}},
                  ingress: [from: [podSelector: {{matchLabels: {{a: local}}}}]],
                  egress: [to: [{{namespaceSelector: {{matchLabels: {{team: shop}}}}, podSelector: {{matchLabels: {{a: ours}}}}}},
                                {{namespaceSelector: {{matchLabels: {{team: bank}}}}, podSelector: {{matchLabels: {{a: theirs}}}}}}]]}}}}"
            ));
            let labels = [("team".to_owned(), "shop".to_owned())].into();
            let selectors = pod_selectors(&serde_json::from_value(policy).unwrap(), "shop", &labels);
            selectors.iter().map(ToString::to_string).collect::<Vec<_>>().join(" ")
        };
        assert_eq!([found("shop"), found("data")], ["a=local a=ours a=own", "a=ours"]);
    }
}
