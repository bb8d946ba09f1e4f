//! The command line. Doc comments here are the text of `--help`.

pub mod exclude;
mod options;
mod request;

use std::{path::PathBuf, time::Duration};

use clap::{Parser, Subcommand, ValueHint};

pub use self::{options::*, request::Url};

/// See how Pods start and stop, and what ManagedLifecycle policies do to them
#[derive(Parser)]
#[command(
    name = "kubectl-lifecycle",
    bin_name = "kubectl lifecycle",
    version,
    after_help = "\
Examples:
  kubectl lifecycle audit -A -o html > audit.html       See which workloads start or stop badly
  kubectl lifecycle verify deploy/web                   Find out whether a rollout drops requests, and why
  kubectl lifecycle suggest deploy/web                  Write a policy for a workload
  kubectl lifecycle preview -f policy.yaml -f deploy/   Show what a policy would change
  kubectl lifecycle render -f policy.yaml -f deploy/    Write policies into manifests, to use no webhook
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
    /// Write one page on which workloads drop requests, are killed at the deadline, fail to start or block drains
    #[command(after_help = "\
Examples:
  kubectl lifecycle audit -A -o html > audit.html
  kubectl lifecycle audit -n shop
  helm template shop ./chart | kubectl lifecycle audit -f -

It changes nothing, and needs no operator. The role view is enough, and the page lists what could not be read.
The page has no environment value, no command line and no log. Findings do not change the exit status.")]
    Audit(Audit),
    /// Restart a workload under load, count the requests that fail, and explain why they failed
    #[command(after_help = "\
Examples:
  kubectl lifecycle verify deploy/web
  kubectl lifecycle verify deploy/web --path /api/slow -H 'Host: shop.example.com'
  kubectl lifecycle verify sts/db-proxy --evict --yes -o json

This command changes the cluster. It runs a client in a Job, and restarts the workload or evicts one of its Pods.
It asks first. The client never retries a request.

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
    /// Print manifests with the policies written into them, for clusters that have no webhook
    #[command(after_help = "\
Examples:
  kubectl lifecycle render -f policy.yaml -f deploy/ --agent-image registry.example.com/managed-lifecycle:0.1.0
  kubectl kustomize overlays/prod | kubectl lifecycle render | kubectl apply -f -

Without -f it reads standard input, so it works as a Helm post-renderer and as a Kustomize function.

Exits with status 1, and prints no manifest, if a policy denies a Pod or needs the operator.")]
    Render(Render),
    /// Find problems in hooks, probes, init containers and grace periods, in files or in the cluster
    #[command(after_help = "\
Examples:
  kubectl lifecycle lint -f deploy/
  kubectl lifecycle lint -f policy.yaml -f deploy/ --fail-on warning -o sarif > lifecycle.sarif
  kubectl lifecycle lint -f deploy/ --fail-on warning --baseline lifecycle-baseline.json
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
