//! The options of each command. Doc comments here are the text of `--help`.

use std::{path::PathBuf, time::Duration};

use clap::{
    ArgAction, Subcommand, ValueEnum, ValueHint,
    builder::{NonEmptyStringValueParser, PossibleValuesParser, TypedValueParser},
    value_parser,
};
use lifecycle_engine::{
    api::{Rule, Severity},
    k8s::service::Protocol,
};
use lifecycle_plan::pause::PausedBy;

use super::{
    exclude,
    request::{Unquoted, Url, body, header, method, path, protocol},
};
use crate::runtimes::{self, RUNTIMES, Runtime};

#[derive(Clone, clap::Args)]
pub struct Files {
    /// Files or directories that contain policies and workloads, in YAML or JSON. Use - for standard input
    #[arg(short = 'f', long = "filename", id = "files", value_name = "PATH", num_args = 1..)]
    #[arg(value_delimiter = ',', value_hint = ValueHint::AnyPath)]
    pub paths: Vec<PathBuf>,
    /// Read the directories given with -f recursively
    #[arg(short = 'R', long, action = ArgAction::Set, num_args = 0..=1, require_equals = true)]
    #[arg(default_value = "true", default_missing_value = "true", value_name = "BOOL")]
    pub recursive: bool,
    /// Files and directories to skip, such as vendor,'*.test.yaml','overlays/**/old'. A pattern matches the end of a path
    #[arg(long, value_name = "PATTERN", value_delimiter = ',', requires = "files")]
    pub exclude: Vec<exclude::Pattern>,
    /// Labels to assume on every namespace when matching a policy's namespaceSelector, such as team=shop,tier=prod
    #[arg(long, value_name = "KEY=VALUE", value_delimiter = ',', value_parser = label, requires = "files")]
    pub namespace_labels: Vec<(String, String)>,
}

#[derive(clap::Args)]
#[command(mut_arg("files", |files| files.required(true)))]
pub struct Preview {
    #[command(flatten)]
    pub files: Files,
    /// The output format
    #[arg(short, long, value_name = "FORMAT", default_value = "diff")]
    pub output: PreviewFormat,
    /// The agent image. Set this if your Helm release does not use the default image
    #[arg(long, value_name = "IMAGE")]
    pub agent_image: Option<String>,
}

#[derive(Clone, Copy, PartialEq, Eq, ValueEnum)]
pub enum PreviewFormat {
    Diff,
    Summary,
    Yaml,
    Json,
}

#[derive(clap::Args)]
pub struct Audit {
    #[command(flatten)]
    pub files: Files,
    /// Audit the workloads in all namespaces
    #[arg(short = 'A', long, conflicts_with = "files")]
    pub all_namespaces: bool,
    /// The output format
    #[arg(short, long, value_name = "FORMAT", default_value = "markdown")]
    pub output: AuditFormat,
}

#[derive(Clone, Copy, ValueEnum)]
pub enum AuditFormat {
    Html,
    Markdown,
    Json,
}

#[derive(clap::Args)]
#[command(mut_arg("namespace_labels", |labels| labels.requires(clap::builder::Resettable::Reset)))]
pub struct Render {
    #[command(flatten)]
    pub files: Files,
    /// The image that has the agent and the relay. It is required if a policy uses either
    #[arg(long, value_name = "IMAGE", env = "LIFECYCLE_AGENT_IMAGE", value_parser = NonEmptyStringValueParser::new())]
    pub agent_image: Option<String>,
    /// A Secret in the workloads' namespace with which to pull that image
    #[arg(long, value_name = "NAME", value_delimiter = ',')]
    pub image_pull_secret: Vec<String>,
    /// Print the policies too. The cluster then needs their CRDs
    #[arg(long)]
    pub keep_policies: bool,
}

#[derive(clap::Args)]
pub struct Lint {
    /// Workloads in the cluster, such as deploy/web [default: all in the namespace]
    #[arg(value_name = "TYPE/NAME", conflicts_with_all = ["files", "all_namespaces"])]
    pub workloads: Vec<String>,
    #[command(flatten)]
    pub files: Files,
    /// Check workloads in all namespaces
    #[arg(short = 'A', long, conflicts_with = "files")]
    pub all_namespaces: bool,
    /// The output format
    #[arg(short, long, value_name = "FORMAT", default_value = "text")]
    pub output: LintFormat,
    /// Exit with status 1 if there is a finding of this severity or higher
    #[arg(long, value_name = "SEVERITY", default_value = "error")]
    pub fail_on: FailOn,
    /// Rules to ignore, such as initial-delay,no-drain-delay
    #[arg(long, value_name = "RULE", value_delimiter = ',')]
    pub ignore: Vec<Rule>,
    /// Leave out the findings that this file lists, so that only new ones are shown and can fail
    #[arg(long, value_name = "FILE", value_hint = ValueHint::FilePath)]
    pub baseline: Option<PathBuf>,
    /// Write all findings to this file, for --baseline
    #[arg(long, value_name = "FILE", value_hint = ValueHint::FilePath, conflicts_with = "baseline")]
    pub write_baseline: Option<PathBuf>,
}

#[derive(Clone, Copy, ValueEnum)]
pub enum LintFormat {
    Text,
    Json,
    Sarif,
    Junit,
}

#[derive(Clone, Copy, ValueEnum)]
pub enum FailOn {
    Error,
    Warning,
    Info,
    #[value(alias = "none")]
    Never,
}

impl FailOn {
    pub fn includes(self, severity: Severity) -> bool {
        match self {
            Self::Error => severity >= Severity::Error,
            Self::Warning => severity >= Severity::Warning,
            Self::Info => true,
            Self::Never => false,
        }
    }
}

#[derive(clap::Args)]
pub struct Explain {
    /// A Pod, or a workload such as deploy/web. For a workload, the Pod that is most likely to have a problem is used
    #[arg(value_name = "POD", required = true, num_args = 1..=2)]
    pub pod: Vec<String>,
}

#[derive(clap::Args)]
pub struct Timeline {
    /// A Pod, or a workload such as deploy/web. For a workload, its newest Pod is used
    #[arg(value_name = "POD", required = true, num_args = 1..=2)]
    pub pod: Vec<String>,
    /// Watch the Pod until it has terminated or is deleted
    #[arg(short, long)]
    pub watch: bool,
}

#[derive(clap::Args)]
pub struct Wait {
    /// A Deployment, StatefulSet, DaemonSet or Argo Rollout, such as deploy/web
    #[arg(value_name = "WORKLOAD", required = true, num_args = 1..=2)]
    pub workload: Vec<String>,
    /// How long to wait, such as 90s or 1h. 0 waits for ever
    #[arg(long, value_name = "TIME", default_value = "10m", value_parser = timeout)]
    pub timeout: Duration,
    /// The output format. With json, there is no progress, only the result
    #[arg(short, long, value_name = "FORMAT", default_value = "text")]
    pub output: TextOrJson,
}

#[derive(clap::Args)]
pub struct Rerun {
    /// A Deployment, StatefulSet, DaemonSet or Argo Rollout, such as deploy/web
    #[arg(value_name = "WORKLOAD", required = true, num_args = 1..=2)]
    pub workload: Vec<String>,
    /// The step to run [default: the step that has failed, or else every migration]
    #[arg(long, value_name = "NAME")]
    pub step: Option<String>,
    /// Do not ask for confirmation
    #[arg(short, long)]
    pub yes: bool,
}

#[derive(Subcommand)]
pub enum Liveness {
    /// Keep the Pod's liveness probes from restarting its containers for a time
    Pause {
        /// The Pod's name
        #[arg(value_name = "POD", required = true, num_args = 1..=2)]
        pod: Vec<String>,
        /// How long the pause lasts, from 10s to 24h. It replaces any earlier pause
        #[arg(long = "for", value_name = "TIME", default_value = "15m", value_parser = pause_seconds)]
        seconds: u32,
    },
    /// End a pause before it expires
    Resume {
        /// The Pod's name
        #[arg(value_name = "POD", required = true, num_args = 1..=2)]
        pod: Vec<String>,
    },
}

#[derive(clap::Args)]
pub struct Suggest {
    /// Workloads in the cluster, such as deploy/web [default: all in the namespace]
    #[arg(value_name = "TYPE/NAME", conflicts_with_all = ["files", "all_namespaces"])]
    pub workloads: Vec<String>,
    #[command(flatten)]
    pub files: Files,
    /// Suggest policies for workloads in all namespaces
    #[arg(short = 'A', long, conflicts_with = "files")]
    pub all_namespaces: bool,
    /// The program of a container whose image and command do not show it. Recognized programs are not affected
    #[arg(long, value_name = "NAME", value_parser = runtime())]
    pub runtime: Option<&'static Runtime>,
    /// Put the relay in front of each HTTP, gRPC or WebSocket port, so that kept-alive connections lose no request
    #[arg(long)]
    pub relay: bool,
}

#[derive(clap::Args)]
pub struct Verify {
    /// A Deployment, StatefulSet or DaemonSet, such as deploy/web
    #[arg(value_name = "TYPE/NAME", required = true, num_args = 1..=2)]
    pub workload: Vec<String>,
    /// The Service to send requests to [default: the one that selects the workload's Pods]
    #[arg(long, value_name = "NAME")]
    pub service: Option<String>,
    /// The Service's port, by number or name [default: its only port, or its HTTP port]
    #[arg(long)]
    pub port: Option<String>,
    /// The path to request. Choose one that takes as long as your real requests [default: /, or gRPC's health check]
    #[arg(long, value_parser = Unquoted(path))]
    pub path: Option<String>,
    /// Send the requests to this URL of an Ingress, Gateway or load balancer, instead of to the Service
    #[arg(long, conflicts_with = "path", value_parser = Unquoted(Url::parse))]
    pub url: Option<Url>,
    /// Do not check the certificate of an https URL
    #[arg(long, requires = "url")]
    pub insecure: bool,
    /// The protocol to speak [default: by the port's appProtocol or name, or http1]
    #[arg(long, value_parser = protocol())]
    pub protocol: Option<Protocol>,
    /// The HTTP method [default: GET, or POST with --body]
    #[arg(short = 'X', long, value_parser = method)]
    pub method: Option<String>,
    /// The body of each request. It reaches the client Pod in a Secret
    #[arg(long, value_name = "TEXT", allow_hyphen_values = true, value_parser = Unquoted(body))]
    pub body: Option<String>,
    /// A header to send, such as 'Host: shop.example.com'. It reaches the client Pod in a Secret
    #[arg(short = 'H', long = "header", value_name = "NAME: VALUE", value_parser = Unquoted(header))]
    pub headers: Vec<(String, String)>,
    /// The statuses that count as success, such as 200,302 or 3xx [default: the baseline's class, 2xx or 3xx]
    #[arg(long, value_name = "STATUS", value_delimiter = ',')]
    pub expect_status: Vec<lifecycle_engine::api::load::Statuses>,
    /// Requests a second, on all connections together [default: 100, or up to 500 to reach one Pod among many]
    #[arg(long, value_name = "N", value_parser = value_parser!(u32).range(1..=100_000))]
    pub rate: Option<u32>,
    /// Which connections to use. With both, each kind gets half of the requests
    #[arg(long, value_name = "KIND", default_value = "both")]
    pub connections: Connections,
    /// A request fails if its response takes longer than this
    #[arg(long, value_name = "TIME", default_value = "60s", value_parser = timeout)]
    pub response_timeout: Duration,
    /// Give up if no Pod starts, becomes ready or stops for this long
    #[arg(long, value_name = "TIME", default_value = "10m", value_parser = timeout)]
    pub timeout: Duration,
    /// Evict one Pod, as kubectl drain does, instead of restarting the workload
    #[arg(long)]
    pub evict: bool,
    /// The image of the operator, which contains the client [default: the image of the installed operator]
    #[arg(long)]
    pub image: Option<String>,
    /// Labels for the client Pod, for example so that a NetworkPolicy lets its requests through
    #[arg(long, value_name = "KEY=VALUE", value_delimiter = ',', value_parser = label)]
    pub client_labels: Vec<(String, String)>,
    /// Do not ask for confirmation
    #[arg(short, long)]
    pub yes: bool,
    /// The output format
    #[arg(short, long, value_name = "FORMAT", default_value = "text")]
    pub output: VerifyFormat,
}

#[derive(Clone, Copy, PartialEq, ValueEnum)]
pub enum VerifyFormat {
    Text,
    Json,
    Junit,
}

#[derive(Clone, Copy, ValueEnum)]
pub enum Connections {
    Both,
    New,
    KeptAlive,
}

#[derive(Clone, Copy, PartialEq, ValueEnum)]
pub enum TextOrJson {
    Text,
    Json,
}

fn runtime() -> impl TypedValueParser<Value = &'static Runtime> {
    let names = PossibleValuesParser::new(RUNTIMES.iter().map(|runtime| runtime.name.as_str()));
    names.try_map(|name| runtimes::named(&name).ok_or("there is no such runtime"))
}

fn label(text: &str) -> Result<(String, String), &'static str> {
    let (key, value) =
        text.split_once('=').filter(|(key, _)| !key.trim().is_empty()).ok_or("use the format KEY=VALUE")?;
    Ok((key.trim().to_owned(), value.trim().to_owned()))
}

/// A shorter pause could end before it has reached the Pod.
fn pause_seconds(text: &str) -> Result<u32, &'static str> {
    let seconds = text.parse::<jiff::SignedDuration>().ok().and_then(|time| u32::try_from(time.as_secs()).ok());
    let allowed = 10..=PausedBy::User.max_seconds();
    seconds.filter(|seconds| allowed.contains(seconds)).ok_or("use a duration from 10s to 24h, such as 15m")
}

/// As in kubectl, a bare number is seconds and 0 is no limit.
pub(super) fn timeout(text: &str) -> Result<Duration, &'static str> {
    let parsed = text.parse().map(Duration::from_secs).ok();
    match parsed.or_else(|| text.parse::<jiff::SignedDuration>().ok()?.try_into().ok()) {
        Some(Duration::ZERO) => Ok(Duration::MAX),
        parsed => parsed.ok_or("use a duration such as 10s or 2m"),
    }
}
