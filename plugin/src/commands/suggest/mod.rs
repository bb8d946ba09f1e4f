//! `suggest`: policies that fix lint's findings, and suit the programs that the workloads run.

mod advice;
mod boost;
mod facts;
mod findings;
mod group;
mod probes;
mod readiness;
mod relay;
mod selector;
mod settings;
mod shutdown;
mod signal_path;
mod stopping;
mod survey;
mod yaml;

use std::{
    collections::{BTreeMap, HashMap, HashSet},
    io::Write,
};

use anyhow::Result;
use lifecycle_engine::{k8s::workload::Workload, policy::PolicyId};
use serde::Deserialize;
use serde_json::Value;

use self::{
    group::Unselectable,
    survey::{Reports, Survey, Surveyed},
    yaml::Suggested,
};
use super::{lint, verdict::Verdict};
use crate::{
    args::{Scope, Suggest},
    cluster::{self, Cluster, Reference, block_on, resources::REPORTS},
    inventory::Inventory,
    manifest,
    terminal::{self, Output, count},
};

pub fn run(args: &Suggest, scope: &Scope, out: &mut Output) -> Result<Verdict> {
    if args.files.paths.is_empty() {
        let (inventory, reports, wanted) = block_on(read_cluster(args, scope))?;
        print(
            &Survey {
                inventory: &inventory,
                reports: &reports,
                runtime: args.runtime,
                with_relay: args.relay,
                wanted: &wanted,
            },
            scope,
            out,
        )?;
    } else {
        let (inventory, unreadable) = Inventory::from_readable_files(&args.files, scope);
        print(
            &Survey {
                inventory: &inventory,
                reports: &Reports::new(),
                runtime: args.runtime,
                with_relay: args.relay,
                wanted: &[],
            },
            scope,
            out,
        )?;
        unreadable.into_result()?;
    }
    Ok(Verdict::Pass)
}

async fn read_cluster(args: &Suggest, scope: &Scope) -> Result<(Inventory, Reports, Vec<Workload>)> {
    let cluster = Cluster::connect(scope).await?;
    let mut wanted = Vec::new();
    for reference in Reference::parse_all(&args.workloads)? {
        wanted.push(reference.kind.workload(&cluster.require(&reference).await?));
    }
    let inventory = lint::live::read(&cluster, &[], args.all_namespaces).await?;
    let mut reports = Reports::new();
    let add = |report: Value| {
        let key = (inventory.namespace_of(&report), manifest::name(&report).to_owned());
        reports.extend(Deserialize::deserialize(&report["status"]).ok().map(|status| (key, status)));
        Ok(())
    };
    match cluster.each(&REPORTS, (!args.all_namespaces).then_some(&cluster.namespace), &[], add).await {
        // The operator is not installed.
        Err(error) if cluster::code(&error) == Some(404) => {}
        listed => drop(cluster::unless_forbidden(listed)?),
    }
    Ok((inventory, reports, wanted))
}

fn print(survey: &Survey, scope: &Scope, out: &mut Output) -> Result<()> {
    let (members, surveyed) = survey.run()?;
    let (groups, unselectable) = group::group(&members, &surveyed.iter().map(|it| &it.need).collect::<Vec<_>>());
    let mut taken: HashSet<PolicyId> = survey.inventory.policies.iter().map(|policy| policy.id.clone()).collect();
    for (index, group) in groups.iter().enumerate() {
        let all: Vec<&Surveyed> = group.members.iter().map(|at| &surveyed[*at]).collect();
        let namespace = &members[group.members[0]].namespace;
        let policy = Suggested {
            name: free_name(&all, namespace, &mut taken),
            namespace: (scope.namespace.is_some() || all.iter().any(|it| it.names_namespace)).then_some(namespace),
            workloads: all.iter().map(|it| it.workload.to_string()).collect(),
            selector: &group.selector,
            content: &group.content,
        };
        write!(out, "{}{}", if index == 0 { "" } else { "---\n" }, yaml::document(&policy)?)?;
    }
    out.flush()?;

    let left = list_what_is_left(&surveyed, &unselectable);
    list_notes(survey, &surveyed);
    let (found, covered) =
        (surveyed.iter().map(|it| it.findings.len()).sum(), groups.iter().map(|it| it.members.len()).sum());
    terminal::note(&match (groups.len(), left) {
        (0, 0) => "nothing to suggest".to_owned(),
        (0, _) => format!("nothing to suggest; {} must be fixed in another way", count(left, "finding")),
        (policies, _) => format!(
            "suggested {} for {}, leaving {left} of {}. After you apply {}, restart the workloads, and test each with \
             kubectl lifecycle verify",
            if policies == 1 { "1 policy".to_owned() } else { format!("{policies} policies") },
            count(covered, "workload"),
            count(found, "finding"),
            if policies == 1 { "it" } else { "them" },
        ),
    });
    Ok(())
}

fn list_notes(survey: &Survey, surveyed: &[Surveyed]) {
    let name = |all: &[&Workload]| {
        let (listed, rest) = all.split_at(all.len().min(yaml::MAX_LISTED));
        let more = if rest.is_empty() { String::new() } else { format!(" and {} more", rest.len()) };
        listed.iter().map(ToString::to_string).collect::<Vec<_>>().join(", ") + &more
    };
    let named: Vec<_> = surveyed.iter().filter(|it| it.uses_flag).map(|it| &it.workload).collect();
    match survey.runtime {
        Some(_) if named.is_empty() => terminal::warn(
            "--runtime was not used, because no workload has exactly one container whose program is not recognized",
        ),
        Some(runtime) if named.len() > 1 && survey.wanted.is_empty() => terminal::warn(&format!(
            "--runtime says that {} run {}; if some do not, name the workloads that do, or pass only their files",
            name(&named),
            runtime.name
        )),
        _ => {}
    }
    let mut notes = BTreeMap::<&str, Vec<&Workload>>::new();
    for it in surveyed.iter().filter(|it| !it.is_left_alone) {
        it.notes.iter().for_each(|note| notes.entry(note).or_default().push(&it.workload));
    }
    for (note, workloads) in notes {
        terminal::note(&format!("{}: {note}", name(&workloads)));
    }
}

/// Gives the number of findings that are left.
fn list_what_is_left(surveyed: &[Surveyed], unselectable: &HashMap<usize, Unselectable>) -> usize {
    let mut total = 0;
    for (at, Surveyed { workload, place, findings, left, is_left_alone, .. }) in surveyed.iter().enumerate() {
        let obstacle = match unselectable.get(&at) {
            Some(Unselectable::NoLabel) => {
                Some("its Pods have no label that a policy could select; add one".to_owned())
            }
            Some(Unselectable::SameLabels(other)) => Some(format!(
                "its Pods have the same labels as those of {} ({}), which has other needs; add a label",
                surveyed[*other].workload, surveyed[*other].place
            )),
            None => (*is_left_alone && !findings.is_empty())
                .then(|| "policies do not apply in its namespace, or its Pods have the skip label".to_owned()),
        };
        if let Some(obstacle) = &obstacle {
            terminal::warn(&format!("{place}: {workload} gets no policy: {obstacle}"));
        }
        let unfixed: Vec<_> = match obstacle {
            Some(_) => findings.iter().map(|finding| (finding, None)).collect(),
            None => left.iter().map(|it| (&it.finding, it.risk)).collect(),
        };
        for (finding, risk) in unfixed {
            let container = finding.container.as_ref().map(|name| format!(", container {name}")).unwrap_or_default();
            let risk = risk.map(|risk| format!(". {risk}")).unwrap_or_default();
            terminal::warn(&format!(
                "{place}: {workload}{container}: not fixed [{}]: {}{risk}",
                finding.rule, finding.message
            ));
            total += 1;
        }
    }
    total
}

/// The prefix keeps `kubectl apply` from replacing a policy that somebody wrote, and that is not in the input.
fn free_name(workloads: &[&Surveyed], namespace: &str, taken: &mut HashSet<PolicyId>) -> String {
    let first = workloads[0].workload.name.to_lowercase().replace(|c: char| !c.is_ascii_alphanumeric(), "-");
    let base = format!("suggested-{first:.200}");
    let base = format!("{}{}", base.trim_end_matches('-'), if workloads.len() > 1 { "-and-others" } else { "" });
    let mut name = base.clone();
    for number in 2.. {
        if taken.insert(PolicyId { namespace: Some(namespace.to_owned()), name: name.clone() }) {
            break;
        }
        name = format!("{base}-{number}");
    }
    name
}
