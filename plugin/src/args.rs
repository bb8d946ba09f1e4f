//! The command line. Doc comments here are the text of `--help`.

use std::{path::PathBuf, time::Duration};

use clap::{ArgAction, Parser, Subcommand, ValueEnum, ValueHint};
use lifecycle_engine::rules::{Rule, Severity};

/// See how Pods start and stop, and what ManagedLifecycle policies do to them
#[derive(Parser)]
#[command(
    name = "kubectl-lifecycle",
    bin_name = "kubectl lifecycle",
    version,
    after_help = "\
Examples:
  kubectl lifecycle preview -f policy.yaml -f deploy/   What a policy would do
  kubectl lifecycle lint -A                             Faults in hooks, probes and grace periods
  kubectl lifecycle explain deploy/web                  Why a Pod is stuck, and what to do
  kubectl lifecycle timeline deploy/web                 Where its start spent the time

Exit status: 0; 1 for a denied Pod or a finding; 2 for unreadable input or any other failure."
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
    /// The namespace; with -f, that of objects which name none [default: the context's; with -f, "default"]
    #[arg(short, long, global = true)]
    pub namespace: Option<String>,
    /// The kubeconfig context to use
    #[arg(long, global = true)]
    pub context: Option<String>,
    /// The kubeconfig file to use [default: $KUBECONFIG, or ~/.kube/config]
    #[arg(long, global = true, value_name = "FILE", value_hint = ValueHint::FilePath)]
    pub kubeconfig: Option<PathBuf>,
    /// How long to wait for each answer of the API server, such as 10s or 2m
    #[arg(long, global = true, value_name = "TIME", default_value = "30s", value_parser = timeout)]
    pub request_timeout: Duration,
}

#[derive(Subcommand)]
pub enum Command {
    /// Show what policies make of each Pod, offline
    #[command(after_help = "\
Examples:
  kubectl lifecycle preview -f policy.yaml -f deploy/
  helm template shop ./chart | kubectl lifecycle preview -n shop -f policy.yaml -f -
  kubectl lifecycle preview -f policy.yaml -f web.yaml -o yaml

Exits 1 if a Pod would be denied.")]
    Preview(Preview),
    /// Find faults in hooks, probes, init containers and grace periods, in files or in the cluster
    #[command(after_help = "\
Examples:
  kubectl lifecycle lint -f deploy/
  kubectl lifecycle lint -f policy.yaml -f deploy/ --fail-on warning -o sarif > lifecycle.sarif
  kubectl lifecycle lint -A
  kubectl lifecycle lint -n shop deploy/web

Pods are judged as the policies leave them: those among the files, or else those in the cluster.")]
    Lint(Lint),
    /// Say why a Pod is in its state, which policy did what, and what to do
    #[command(after_help = "\
Examples:
  kubectl lifecycle explain web-7d9c6b5f4-x2x8k
  kubectl lifecycle explain -n shop deploy/web")]
    Explain(Explain),
    /// Chart a Pod's start and stop
    #[command(after_help = "\
Examples:
  kubectl lifecycle timeline deploy/web
  kubectl lifecycle timeline -w web-7d9c6b5f4-x2x8k")]
    Timeline(Timeline),
    /// Print a shell's completion script for kubectl-lifecycle
    #[command(after_help = "\
Examples:
  source <(kubectl-lifecycle completion bash)

To complete `kubectl lifecycle` too, Pod names included, put a link to this program on your PATH:
  ln -s \"$(command -v kubectl-lifecycle)\" ~/.local/bin/kubectl_complete-lifecycle")]
    Completion { shell: clap_complete::Shell },
}

#[derive(clap::Args)]
pub struct Files {
    /// Files or folders of policies and workloads, in YAML or JSON; - is standard input
    #[arg(short = 'f', long = "filename", id = "files", value_name = "PATH", num_args = 1..)]
    #[arg(value_delimiter = ',', value_hint = ValueHint::AnyPath)]
    pub paths: Vec<PathBuf>,
    /// Read folders within folders
    #[arg(short = 'R', long, action = ArgAction::Set, num_args = 0..=1, require_equals = true)]
    #[arg(default_value = "true", default_missing_value = "true", value_name = "BOOL")]
    pub recursive: bool,
    /// The namespaces' labels, for a policy's namespaceSelector, such as team=shop,tier=prod
    #[arg(long, value_name = "KEY=VALUE", value_delimiter = ',', value_parser = label, requires = "files")]
    pub namespace_labels: Vec<(String, String)>,
}

#[derive(clap::Args)]
#[command(mut_arg("files", |files| files.required(true)))]
pub struct Preview {
    #[command(flatten)]
    pub files: Files,
    /// The format
    #[arg(short, long, value_name = "FORMAT", default_value = "diff")]
    pub output: PreviewFormat,
    /// The agent's image, where the chart does not use its default
    #[arg(long, value_name = "IMAGE")]
    pub agent_image: Option<String>,
}

#[derive(Clone, Copy, PartialEq, Eq, ValueEnum)]
pub enum PreviewFormat {
    Diff,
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
    /// Lint every namespace of the cluster
    #[arg(short = 'A', long, conflicts_with = "files")]
    pub all_namespaces: bool,
    /// The format
    #[arg(short, long, value_name = "FORMAT", default_value = "text")]
    pub output: LintFormat,
    /// Exit 1 on a finding of this severity or above
    #[arg(long, value_name = "SEVERITY", default_value = "error")]
    pub fail_on: FailOn,
    /// Rules to pass over, such as initial-delay,no-drain-delay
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
    /// A Pod, or a workload such as deploy/web, which stands for its Pod most in need of explaining
    #[arg(value_name = "POD", required = true, num_args = 1..=2)]
    pub pod: Vec<String>,
}

#[derive(clap::Args)]
pub struct Timeline {
    /// A Pod, or a workload such as deploy/web, which stands for its newest Pod
    #[arg(value_name = "POD", required = true, num_args = 1..=2)]
    pub pod: Vec<String>,
    /// Follow the Pod until it has ended or is gone
    #[arg(short, long)]
    pub watch: bool,
}

fn label(text: &str) -> Result<(String, String), &'static str> {
    let (key, value) = text.split_once('=').filter(|(key, _)| !key.trim().is_empty()).ok_or("write KEY=VALUE")?;
    Ok((key.trim().to_owned(), value.trim().to_owned()))
}

/// As in kubectl, a bare number is seconds and 0 is no limit.
fn timeout(text: &str) -> Result<Duration, &'static str> {
    let parsed = text.parse().map(Duration::from_secs).ok();
    match parsed.or_else(|| text.parse::<jiff::SignedDuration>().ok()?.try_into().ok()) {
        Some(Duration::ZERO) => Ok(Duration::MAX),
        parsed => parsed.ok_or("write a time such as 10s or 2m"),
    }
}
