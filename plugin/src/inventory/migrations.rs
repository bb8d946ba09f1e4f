//! Findings about migrations that need the whole workload, or two workloads. The webhook sees neither.

use lifecycle_engine::{
    api::{
        InitStep, Release, Rule,
        release::{from_repositories_of, other_build},
    },
    base::names,
    k8s::{
        pod,
        workload::{self, strategy},
    },
    mutate::{StepRevision, Unusable},
    policy::{Connection, Matched, Member, Merged},
    rules::Finding,
};
use serde_json::Value;

use super::{entry::Pods, objects::Inventory};

fn finding(rule: Rule, message: String) -> Finding {
    Finding { rule, container: None, pointer: "/spec".to_owned(), message }
}

impl Inventory {
    /// `pod` is the workload's Pod as submitted, and `mutated` after admission.
    pub(super) fn migration_findings(
        &self,
        pods: &Pods,
        object: &Value,
        (pod, mutated): (&Value, &Value),
        matched: &Matched,
    ) -> Vec<Finding> {
        let (policy, gated_for) = (matched.merged(), pod::annotation(mutated, names::AWAITS).unwrap_or_default());
        let is_hook =
            |it| workload::is_early_hook(pod::annotation(it, names::HELM_HOOK), pod::annotation(it, names::ARGO_HOOK));
        let (mut findings, mut awaited) = (Vec::new(), None);
        for merged in policy.migrations().filter(|merged| gated_for.split(',').any(|it| it == merged.id())) {
            let waits = match merged.step.followed_by(&pods.workload) {
                Some(_) if is_hook(object) || is_hook(pod) => false,
                Some(release) => self.check_follower(pods, pod, &policy, merged.step, release, &mut findings),
                None => self.check_own(pod, merged.step, &mut findings),
            };
            awaited = awaited.or(waits.then_some(&merged.step.name));
        }
        for after in policy.after.iter().filter(|it| it.step.followed_by(&pods.workload).is_none()) {
            findings.extend(
                StepRevision::of(pod, after.step, &self.settings).err().and_then(|why| cannot_run(after.step, &why)),
            );
        }
        let stops_first =
            (!pods.is_referenced).then(|| strategy::stops_old_pod_first(&pods.workload.kind, &object["spec"]));
        if let Some((name, why)) = awaited.zip(stops_first.flatten()) {
            let message = format!(
                "new Pods wait for the migration {name}, and nothing replaces the old ones meanwhile, or if it fails, \
                 because {why}"
            );
            findings.push(finding(Rule::MigrationDowntime, message));
        }
        findings
    }

    /// Returns whether a Job runs for the workload.
    fn check_own(&self, pod: &Value, step: &InitStep, findings: &mut Vec<Finding>) -> bool {
        let revision = StepRevision::of(pod, step, &self.settings);
        findings.extend(match &revision {
            Ok(revision) => revision.image_can_move.then(|| {
                let message = format!(
                    "the image {} of the migration {} can change with no rollout, and then a scale-up starts new code on \
                     the old schema; add the image's digest",
                    revision.image(),
                    step.name
                );
                finding(Rule::MigrationImageCanMove, message)
            }),
            Err(why) => cannot_run(step, why),
        });
        revision.is_ok()
    }

    /// Returns whether its Pods may wait.
    fn check_follower(
        &self,
        pods: &Pods,
        pod: &Value,
        policy: &Merged<'_>,
        step: &InitStep,
        release: &Release,
        findings: &mut Vec<Finding>,
    ) -> bool {
        let (member, name, source) = (Member::of(pod), &step.name, release.source());
        let found = self.entries.iter().rev().find_map(|entry| {
            let own = entry.pods.as_ref().filter(|it| it.workload == source && it.namespace == pods.namespace)?;
            let template = own.kind.pod(&entry.object().ok()?, &own.namespace);
            Some((Member::of(&template), StepRevision::of(&template, step, &self.settings).ok()?))
        });
        let current = found.as_ref().and_then(|(of_source, it)| release.of_source(&of_source.labels, it.image()));
        let own = release.of_follower(&member.labels, &member.images, &Vec::from_iter(current.as_deref()));
        let differing = current.as_ref().and_then(|current| own.iter().find(|own| !release.are_same(own, current)));
        if let Some((_, revision)) = &found {
            let is_app = !from_repositories_of(&[revision.image()], &member.images).is_empty()
                || (!own.is_empty() && differing.is_none());
            let services = self.services.selecting(&pods.namespace, &pods.labels);
            let connection = member.connection_from(&revision.container, &services);
            if member.is_needed(policy, &services) || connection.is_some_and(|it| it == Connection::Certain || !is_app)
            {
                return false;
            }
        }
        // With no source in the input, the repository is unknown.
        if own.is_empty() && (release.label.is_some() || current.is_some()) {
            let why = release.why_none(current.as_deref().unwrap_or_default());
            let message = format!(
                "{why}, so each new revision waits for the latest migration {name} of {source}, whichever release that is"
            );
            findings.push(finding(Rule::ReleaseMissing, message));
        }
        let Some(((of_source, revision), current)) = found.as_ref().zip(current.as_ref()) else { return true };
        let other_image = other_build(revision.image(), &of_source.images, &member.images).filter(|_| !own.is_empty());
        let (what, own, current) = match (differing, other_image) {
            (Some(own), _) => ("release", *own, current.as_str()),
            (None, Some(image)) => ("image", image, revision.image()),
            (None, None) => return true,
        };
        let message = format!(
            "the Pod's {what} is {own}, but that of {} {} is {current}, so the Pod waits unless {own} has been migrated \
             before; give both the same {what}",
            source.kind, source.name
        );
        findings.push(finding(Rule::ReleaseDiffers, message));
        true
    }
}

/// Without `release`, `from` need only fit one workload, which is checked for the policy as a whole.
fn cannot_run(step: &InitStep, why: &Unusable) -> Option<Finding> {
    (step.release.is_some() || !matches!(why, Unusable::NoSource(_)))
        .then(|| finding(Rule::MigrationCannotRun, format!("no Job can be made for the step {}: {why}", step.name)))
}
