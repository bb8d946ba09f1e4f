//! The command line. Doc comments here are the text of `--help`.

pub mod exclude;
mod request;

use std::{path::PathBuf, time::Duration};

use clap::{
    ArgAction, Parser, Subcommand, ValueEnum, ValueHint,
    builder::{PossibleValuesParser, TypedValueParser},
    value_parser,
};
use lifecycle_engine::api::{Rule, Severity};
use lifecycle_engine::k8s::service::Protocol;
use lifecycle_plan::pause::PausedBy;

pub use self::request::Url;
use self::request::{Unquoted, body, header, method, path, protocol};
use crate::runtimes::{self, RUNTIMES, Runtime};

/// See how Pods start and stop, and what ManagedLifecycle policies do to them
#[derive(Parser)]
#[command(
    name = "kubectl-lifecycle",
    bin_name = "kubectl lifecycle",
    version,
    after_help = "\
Examples:
  kubectl lifecycle verify deploy/web                   Find out whether a rollout drops requests, and why
  kubectl lifecycle suggest deploy/web                  Write a policy for a workload
  kubectl lifecycle preview -f policy.yaml -f deploy/   Show what a policy would change
  kubectl lifecycle lint -A                             Find problems in hooks, probes and grace periods
  kubectl lifecycle explain deploy/web                  Show why a Pod is stuck, and how to fix it
  kubectl lifecycle timeline deploy/web                 Show how long each part of a Pod's startup took
  kubectl lifecycle wait deploy/web                     Wait for a release, and fail as soon as it does
  kubectl lifecycle rerun deploy/web                    Run a migration again
  kubectl lifecycle liveness pause web-0 --for 15m      Keep a hung container from being restarted

Exit status:
  0  Success
  1  A Pod would be denied, a request or a release failed, or lint has a finding at or above the --fail-on severity
  2  The input cannot be read, or another error occurred"
)]
pub struct Args {
    #[command(subcommand)]
    pub command: Command,
    #[command(flatten)]
    pub scope: Scope,
}

#[derive(clap::Args)]
#[command(next_help_heading = "Cluster options")]
pub struct Scope {
    /// The namespace to use. With -f, it applies to objects that do not set a namespace
    /// [default: the namespace of the kubeconfig context, or "default" with -f]
    #[arg(short, long, global = true)]
    pub namespace: Option<String>,
    /// The kubeconfig context to use
    #[arg(long, global = true)]
    pub context: Option<String>,
    /// The kubeconfig file to use [default: $KUBECONFIG, or ~/.kube/config]
    #[arg(long, global = true, value_name = "FILE", value_hint = ValueHint::FilePath)]
    pub kubeconfig: Option<PathBuf>,
    /// How long to wait for each response from the API server, such as 10s or 2m
    #[arg(long, global = true, value_name = "TIME", default_value = "30s", value_parser = timeout)]
    pub request_timeout: Duration,
}

#[derive(Subcommand)]
pub enum Command {
    /// Restart a workload under load, count the requests that fail, and explain why they failed
    #[command(after_help = "\
Examples:
  kubectl lifecycle verify deploy/web
  kubectl lifecycle verify deploy/web --path /api/slow -H 'Host: shop.example.com'
  kubectl lifecycle verify sts/db-proxy --evict --yes -o json

This command changes the cluster. It runs a client in a Job, and restarts the workload or evicts one of its Pods.
It asks first. The client sends GET requests over plain HTTP/1.1, and never retries them.

Exit status:
  0  No request failed
  1  Some requests failed
  2  There is no verdict, for example because requests already failed before the restart")]
    Verify(Box<Verify>),
    /// Print policies that fix lint's findings and suit the programs that the workloads run
    #[command(after_help = "\
Examples:
  kubectl lifecycle suggest deploy/web | kubectl apply -f -
  kubectl lifecycle suggest -f deploy/ > policies.yaml
  kubectl lifecycle suggest deploy/web --runtime gunicorn

Each setting has a comment that gives its reason. Findings that the policies do not fix are listed on standard error.
Existing policies are taken into account: with -f those in the files, and otherwise those in the cluster.")]
    Suggest(Suggest),
    /// Show how policies would change each Pod, without using a cluster
    #[command(after_help = "\
Examples:
  kubectl lifecycle preview -f policy.yaml -f deploy/
  helm template shop ./chart | kubectl lifecycle preview -n shop -f policy.yaml -f -
  kubectl lifecycle preview -f policy.yaml -f web.yaml -o yaml
  kubectl lifecycle preview -f policy.yaml -f deploy/ -o summary

Exits with status 1 if a Pod would be denied.")]
    Preview(Preview),
    /// Find problems in hooks, probes, init containers and grace periods, in files or in the cluster
    #[command(after_help = "\
Examples:
  kubectl lifecycle lint -f deploy/
  kubectl lifecycle lint -f policy.yaml -f deploy/ --fail-on warning -o sarif > lifecycle.sarif
  kubectl lifecycle lint -A
  kubectl lifecycle lint -n shop deploy/web

Pods are checked after policies are applied to them. With -f, the policies in the files are used.
Without -f, the policies in the cluster are used.")]
    Lint(Lint),
    /// Explain why a Pod is in its current state, what each policy changed, and what to do next
    #[command(after_help = "\
Examples:
  kubectl lifecycle explain web-7d9c6b5f4-x2x8k
  kubectl lifecycle explain -n shop deploy/web")]
    Explain(Explain),
    /// Show a timeline of a Pod's startup and termination
    #[command(after_help = "\
Examples:
  kubectl lifecycle timeline deploy/web
  kubectl lifecycle timeline -w web-7d9c6b5f4-x2x8k")]
    Timeline(Timeline),
    /// Wait until a workload's migrations, its rollout, its followers and the steps after the rollout have succeeded
    #[command(after_help = "\
Examples:
  helm upgrade shop ./chart && kubectl lifecycle wait deploy/web
  kubectl lifecycle wait sts/ledger --timeout 1h -o json

It also works for a workload that has no policy.

Exit status:
  0  The release is complete
  1  A step has failed, or a new Pod cannot start. The cause and the end of the log are printed
  2  There is no verdict, for example because the time is up")]
    Wait(Wait),
    /// Run a failed or recorded step again, for a workload's current revision
    #[command(after_help = "\
Examples:
  kubectl lifecycle rerun deploy/web
  kubectl lifecycle rerun deploy/web --step drop-old-columns --yes

This command changes the cluster, and asks first. It ends when the operator has accepted the request.")]
    Rerun(Rerun),
    /// Pause or resume the restarts by a Pod's liveness probes, so that you can debug a hung process
    #[command(
        subcommand,
        after_help = "\
Examples:
  kubectl lifecycle liveness pause web-7d9c6b5f4-x2x8k --for 15m
  kubectl lifecycle liveness resume web-7d9c6b5f4-x2x8k

These commands change an annotation of the Pod. The Pod needs the policy field containers[].probes.restarts.
The readiness probe is not paused, so a hung Pod still leaves its Service."
    )]
    Liveness(Liveness),
    /// Print a shell completion script for kubectl-lifecycle
    #[command(after_help = "\
Examples:
  source <(kubectl-lifecycle completion bash)

To also get completion for `kubectl lifecycle`, including Pod names, add a link to this program to your PATH:
  ln -s \"$(command -v kubectl-lifecycle)\" ~/.local/bin/kubectl_complete-lifecycle")]
    Completion { shell: clap_complete::Shell },
}

#[derive(clap::Args)]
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
}

#[derive(Clone, Copy, ValueEnum)]
pub enum LintFormat {
    Text,
    Json,
    Sarif,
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
    pub output: TextOrJson,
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
fn timeout(text: &str) -> Result<Duration, &'static str> {
    let parsed = text.parse().map(Duration::from_secs).ok();
    match parsed.or_else(|| text.parse::<jiff::SignedDuration>().ok()?.try_into().ok()) {
        Some(Duration::ZERO) => Ok(Duration::MAX),
        parsed => parsed.ok_or("use a duration such as 10s or 2m"),
    }
}
