//! Reads from the cluster, as raw JSON so that fields newer than this build do no harm.

pub mod installation;
mod proxy;
pub mod resources;
mod writes;

use std::{
    collections::BTreeSet,
    sync::{Mutex, PoisonError},
    time::Duration,
};

use anyhow::{Context, Result, anyhow, bail};
use futures::{AsyncBufReadExt, Stream, StreamExt};
use kube::{
    Api, Client, Config,
    api::{ApiResource, DynamicObject, GetParams, ListParams, LogParams, WatchEvent, WatchParams},
    config::{KubeConfigOptions, Kubeconfig},
    core::Selector,
    runtime::{WatchStreamExt, watcher},
};
use lifecycle_engine::{
    base::names::OPERATOR_NAMESPACE,
    k8s::{
        pod,
        workload::{self, Workload},
    },
    mutate::Environment,
    policy::{PolicyId, PolicySet, WebhookScope},
};
use serde_json::Value;

use self::resources::{CLUSTER_POLICIES, EVENTS, PODS, POLICIES, WEBHOOKS, request_for};
use crate::{
    args::Scope,
    manifest::{self, KINDS, Kind, POD, policy},
    terminal,
};

const PAGE: u32 = 500;
/// On the objects of the chart.
pub const OWN_LABELS: &str = "app.kubernetes.io/name=managed-lifecycle";

pub enum Filter<'a> {
    Labels(&'a str),
    Fields(&'a str),
}

/// An object named on the command line.
pub struct Reference {
    pub kind: &'static Kind,
    pub name: String,
}

impl Reference {
    /// `POD`, `TYPE/NAME` or `TYPE NAME`.
    pub fn parse(words: &[String]) -> Result<Self> {
        let text = words.join("/");
        let (kind, name) = text.split_once('/').unwrap_or((POD.short, &text));
        let kind = Kind::named(kind).with_context(|| {
            let known: Vec<&str> = KINDS.iter().map(|kind| kind.short).collect();
            format!("{kind:?} is not a kind of workload; write NAME for a Pod, or TYPE/NAME with {}", known.join(", "))
        })?;
        Ok(Self { kind, name: checked_name(name)?.to_owned() })
    }

    /// The same, for a workload that rolls out its changes.
    pub fn parse_rolling(words: &[String]) -> Result<Self> {
        let (text, kinds) = (words.join("/"), KINDS[..3].iter().chain([&manifest::ROLLOUT]));
        let found =
            text.split_once('/').and_then(|(word, name)| Some((kinds.clone().find(|it| it.is_named(word))?, name)));
        let (kind, name) = found.with_context(|| {
            let known: Vec<&str> = kinds.map(|kind| kind.short).collect();
            format!("{text:?} is not a workload that rolls out; write TYPE/NAME with {}", known.join(", "))
        })?;
        Ok(Self { kind, name: checked_name(name)?.to_owned() })
    }

    pub fn parse_all(words: &[String]) -> Result<Vec<Self>> {
        match words {
            [kind, names @ ..] if !names.is_empty() && Kind::named(kind).is_some() && !kind.contains('/') => {
                names.iter().map(|name| Self::parse(&[kind.clone(), name.clone()])).collect()
            }
            _ => words.chunks(1).map(Self::parse).collect(),
        }
    }
}

/// Names go into URLs and selectors.
fn checked_name(name: &str) -> Result<&str> {
    let is_valid = name.starts_with(|c: char| c.is_ascii_alphanumeric())
        && name.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"-.".contains(&byte));
    if is_valid { Ok(name) } else { bail!("{name:?} is not a valid name: use letters, digits, - and .") }
}

pub struct Policies {
    pub set: PolicySet,
    pub visibility: Visibility,
}

/// Which kinds of policy were read in full. Most users may list a namespace's, but not the cluster's.
#[derive(Clone, Copy)]
pub struct Visibility {
    pub namespaced: bool,
    pub cluster: bool,
}

impl Visibility {
    pub fn covers(self, policy: &PolicyId) -> bool {
        if policy.namespace.is_some() { self.namespaced } else { self.cluster }
    }
}

pub struct Cluster {
    client: Client,
    pub namespace: String,
    pub server: String,
    timeout: Duration,
    /// The resources that the user may not read, by their plural.
    forbidden: Mutex<BTreeSet<String>>,
}

impl Cluster {
    pub async fn connect(scope: &Scope) -> Result<Self> {
        Self::new(Self::config(scope).await?, scope)
    }

    /// The client's own retries would hide that an eviction is refused, and could create an object twice.
    pub async fn connect_to_write(scope: &Scope) -> Result<Self> {
        let mut config = Self::config(scope).await?;
        config.default_retry = false;
        Self::new(config, scope)
    }

    async fn config(scope: &Scope) -> Result<Config> {
        let options = KubeConfigOptions { context: scope.context.clone(), ..KubeConfigOptions::default() };
        let config = match &scope.kubeconfig {
            Some(path) => match Kubeconfig::read_from(path) {
                Ok(file) => Config::from_custom_kubeconfig(file, &options).await,
                Err(error) => Err(error),
            },
            None => Config::from_kubeconfig(&options).await,
        };
        // Like kubectl, use the service account in a Pod that has no kubeconfig.
        let in_cluster = || Config::incluster().ok().filter(|_| scope.kubeconfig.is_none() && scope.context.is_none());
        let mut config = config.or_else(|error| in_cluster().ok_or(error)).map_err(|error| {
            anyhow!("cannot load the cluster configuration: {error}; check --kubeconfig, $KUBECONFIG and --context")
        })?;
        let https_proxy =
            ["HTTPS_PROXY", "https_proxy"].iter().find_map(|name| std::env::var(name).ok().filter(|it| !it.is_empty()));
        proxy::follow_kubectl(&mut config, https_proxy.as_deref());
        Ok(config)
    }

    fn new(config: Config, scope: &Scope) -> Result<Self> {
        let namespace = checked_name(scope.namespace.as_ref().unwrap_or(&config.default_namespace))?.to_owned();
        let server = config.cluster_url.to_string();
        let (timeout, forbidden) = (scope.request_timeout, Mutex::default());
        Ok(Self { client: Client::try_from(config)?, namespace, server, timeout, forbidden })
    }

    pub fn forbidden(&self) -> BTreeSet<String> {
        self.forbidden.lock().unwrap_or_else(PoisonError::into_inner).clone()
    }

    async fn read(&self, resource: &ApiResource, request: http::Request<Vec<u8>>) -> Result<Value> {
        let answer = self.answer(self.client.request(request)).await;
        if answer.as_ref().is_err_and(|error| code(error) == Some(403)) {
            self.forbidden.lock().unwrap_or_else(PoisonError::into_inner).insert(resource.plural.clone());
        }
        answer
    }

    async fn answer<T>(&self, call: impl Future<Output = kube::Result<T>>) -> Result<T> {
        match tokio::time::timeout(self.timeout, call).await {
            Ok(Ok(answer)) => Ok(answer),
            Ok(Err(kube::Error::Api(status))) => Err(ApiError { code: status.code, message: status.message }.into()),
            Ok(Err(error)) => bail!("cannot reach {}: {}", self.server, anyhow::Error::new(error).root_cause()),
            Err(_) => {
                bail!("{} did not respond within {:?}; use --request-timeout to wait longer", self.server, self.timeout)
            }
        }
    }

    pub async fn get(&self, resource: &ApiResource, namespace: Option<&str>, name: &str) -> Result<Option<Value>> {
        let request = request_for(resource, namespace).get(name, &GetParams::default())?;
        match self.read(resource, request).await {
            Err(error) if code(&error) == Some(404) => Ok(None),
            answer => answer.map(Some),
        }
    }

    pub async fn require(&self, Reference { kind, name }: &Reference) -> Result<Value> {
        let found = self.get(&kind.resource(), Some(&self.namespace), name).await?;
        let hint = if kind.name == POD.name { format!("; for a workload, write deploy/{name}") } else { String::new() };
        found.with_context(|| format!("there is no {} {name} in the namespace {}{hint}", kind.name, self.namespace))
    }

    /// Page by page, so that a large cluster is never held whole.
    pub async fn each(
        &self,
        resource: &ApiResource,
        namespace: Option<&str>,
        filters: &[Filter<'_>],
        mut accept: impl FnMut(Value) -> Result<()>,
    ) -> Result<()> {
        let mut params = filters.iter().fold(ListParams::default().limit(PAGE), |params, filter| match filter {
            Filter::Labels(labels) => params.labels(labels),
            Filter::Fields(fields) => params.fields(fields),
        });
        loop {
            let mut page = self.read(resource, request_for(resource, namespace).list(&params)?).await?;
            for item in page["items"].as_array_mut().into_iter().flatten() {
                item["apiVersion"] = resource.api_version.as_str().into();
                item["kind"] = resource.kind.as_str().into();
                item["metadata"]["managedFields"].take();
                accept(item.take())?;
            }
            match page["metadata"]["continue"].as_str() {
                Some(token) if !token.is_empty() => params = params.continue_token(token),
                _ => return Ok(()),
            }
        }
    }

    pub async fn list(
        &self,
        resource: &ApiResource,
        namespace: Option<&str>,
        filters: &[Filter<'_>],
    ) -> Result<Vec<Value>> {
        let mut items = Vec::new();
        let collect = |item| {
            items.push(item);
            Ok(())
        };
        self.each(resource, namespace, filters, collect).await?;
        Ok(items)
    }

    /// The set is empty where the operator is not installed.
    pub async fn policies(&self, namespace: Option<&str>) -> Result<Policies> {
        let (mut set, mut visibility) =
            (PolicySet::new(OPERATOR_NAMESPACE), Visibility { namespaced: true, cluster: true });
        for (resource, namespace, is_complete) in
            [(&POLICIES, namespace, &mut visibility.namespaced), (&CLUSTER_POLICIES, None, &mut visibility.cluster)]
        {
            let listed = match self.list(resource, namespace, &[]).await {
                Err(error) if code(&error) == Some(404) => continue,
                listed => unless_forbidden(listed)?,
            };
            *is_complete = listed.is_some();
            for object in listed.into_iter().flatten() {
                let name = manifest::name(&object).to_owned();
                match policy::decode_policy(object) {
                    Ok(policy) if policy.is_understood() => set.insert(policy),
                    Ok(policy) => {
                        let (kind, parts) = (&resource.kind, policy.not_understood.parts.join(", "));
                        terminal::warn(&format!(
                            "this plugin does not understand {parts} in {kind} {name}; upgrade it"
                        ));
                        // The operator may understand more, and then gives Pods another stamp.
                        *is_complete = false;
                        set.insert(policy);
                    }
                    Err(error) => {
                        terminal::warn(&format!("{} {name} cannot be read, and is skipped: {error}", resource.kind));
                        *is_complete = false;
                    }
                }
            }
        }
        if set.iter().next().is_some() {
            set.webhook_scope = self.webhook_scope().await.unwrap_or_default();
        }
        Ok(Policies { set, visibility })
    }

    /// Most users may not read this, and most installations do not narrow it, so a failure is not reported.
    async fn webhook_scope(&self) -> Option<WebhookScope> {
        let own = [Filter::Labels(OWN_LABELS)];
        let configurations = self.list(&WEBHOOKS, None, &own).await.ok()?;
        installation::webhook_scope(&configurations)
    }

    /// Most users may not read this, and then it is taken to exist.
    pub async fn has_eviction_webhook(&self) -> bool {
        let is_for_evictions = |it: &Value| it["webhooks"][0]["rules"][0]["resources"][0] == "pods/eviction";
        let found = self.list(&WEBHOOKS, None, &[Filter::Labels(OWN_LABELS)]).await;
        found.map_or(true, |found| found.iter().any(is_for_evictions))
    }

    pub async fn minor_version(&self) -> Option<u32> {
        Environment::parse_minor_version(&self.answer(self.client.apiserver_version()).await.ok()?.minor)
    }

    /// The Pod itself, or all of the workload's.
    pub async fn pods_of(&self, kind: &Kind, object: Value) -> Result<Vec<Value>> {
        if kind.name == POD.name {
            return Ok(vec![object]);
        }
        let selector = match kind.name {
            "CronJob" => pod::labels(kind.template(&object)).into_iter().collect(),
            "ReplicationController" => {
                serde_json::from_value::<pod::Labels>(object["spec"]["selector"].clone())?.into_iter().collect()
            }
            _ => {
                let selector: k8s_openapi::apimachinery::pkg::apis::meta::v1::LabelSelector =
                    serde_json::from_value(object["spec"]["selector"].clone())?;
                Selector::try_from(selector)?
            }
        };
        let mut pods = self.list(&PODS, Some(&self.namespace), &[Filter::Labels(&selector.to_string())]).await?;
        let wanted = Workload::new(kind.name, manifest::name(&object));
        // Selectors can overlap.
        pods.retain(|pod| {
            workload::controller(pod).is_some_and(|owner| owner["uid"] == object["metadata"]["uid"])
                || POD.workload(pod) == wanted
        });
        Ok(pods)
    }

    /// Absent where the user may not read Events.
    pub async fn events_of(&self, object: &Value) -> Result<Option<Vec<Value>>> {
        let fields = format!("involvedObject.uid={}", object["metadata"]["uid"].as_str().unwrap_or_default());
        unless_forbidden(self.list(&EVENTS, Some(&self.namespace), &[Filter::Fields(&fields)]).await)
    }

    /// The last lines of a container's log, if they are available.
    pub async fn log_tail(&self, pod: &str, container: &str, previous: bool, lines: i64) -> Option<String> {
        let params = LogParams {
            container: Some(container.to_owned()),
            previous,
            tail_lines: Some(lines),
            // What is over this limit is cut from the end, where the error is.
            limit_bytes: Some(8 << 20),
            ..LogParams::default()
        };
        let pods: Api<k8s_openapi::api::core::v1::Pod> = Api::namespaced(self.client.clone(), &self.namespace);
        let log = self.answer(pods.logs(pod, &params)).await.ok()?;
        // The kubelet's answer if the container has been garbage collected.
        (!log.starts_with("unable to retrieve container logs")).then_some(log)
    }

    /// A container's log from its start, line by line as it is written.
    pub async fn follow_log(&self, pod: &str, container: &str) -> Result<impl Stream<Item = String> + use<>> {
        let params = LogParams { container: Some(container.to_owned()), follow: true, ..LogParams::default() };
        let request = request_for(&PODS, Some(&self.namespace)).logs(pod, &params)?;
        let log = self.answer(self.client.request_stream(request)).await?;
        Ok(log.lines().scan((), |(), line| std::future::ready(line.ok())))
    }

    /// The Pods with these labels, and every change to them. It starts again by itself after an error.
    pub fn follow_pods(
        &self,
        labels: &str,
    ) -> impl Stream<Item = watcher::Result<watcher::Event<DynamicObject>>> + use<> {
        let api = Api::namespaced_with(self.client.clone(), &self.namespace, &*PODS);
        watcher(api, watcher::Config::default().labels(labels)).default_backoff()
    }

    /// Changes to the Pod since this copy of it. The server ends the stream after some minutes.
    pub async fn watch_pod(&self, pod: &Value) -> Result<impl Stream<Item = WatchEvent<Value>> + use<>> {
        let params =
            WatchParams::default().fields(&format!("metadata.name={}", manifest::name(pod))).disable_bookmarks();
        let version = pod["metadata"]["resourceVersion"].as_str().unwrap_or("0");
        let request = request_for(&PODS, Some(&self.namespace)).watch(&params, version)?;
        let events = self.answer(self.client.request_events(request)).await?;
        Ok(events.scan((), |(), event| std::future::ready(event.ok())))
    }
}

#[derive(Debug, thiserror::Error)]
#[error("{message}")]
struct ApiError {
    code: u16,
    message: String,
}

/// The HTTP status with which the API server refused a request.
pub fn code(error: &anyhow::Error) -> Option<u16> {
    error.downcast_ref::<ApiError>().map(|refused| refused.code)
}

pub fn is_forbidden_watch(error: &watcher::Error) -> bool {
    use watcher::Error::{InitialListFailed, WatchFailed, WatchStartFailed};
    matches!(error, InitialListFailed(cause) | WatchStartFailed(cause) | WatchFailed(cause)
        if matches!(cause, kube::Error::Api(status) if status.code == 403))
}

/// For optional data: a missing permission becomes a warning.
pub fn unless_forbidden<T>(result: Result<T>) -> Result<Option<T>> {
    match result {
        Err(error) if code(&error) == Some(403) => {
            terminal::warn(&format!("{error}; continuing without these objects"));
            Ok(None)
        }
        result => result.map(Some),
    }
}

pub fn block_on<T>(work: impl Future<Output = Result<T>>) -> Result<T> {
    tokio::runtime::Builder::new_current_thread().enable_all().build()?.block_on(work)
}
